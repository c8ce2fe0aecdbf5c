// Package provision makes what a deployment needs before anything runs: keys,
// certificates and NATS's configuration, in a folder for each party that holds
// only what that party may know.
package provision

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/nats-io/nkeys"

	"github.com/remit/remit/internal/authz/connectionkey"
	"github.com/remit/remit/internal/authz/keyring"
	"github.com/remit/remit/internal/base/durable"
	"github.com/remit/remit/internal/base/hint"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/internal/store/audit"
)

// The folders beside the six services' own.
const (
	// Admin has the CA's key, and the NATS user that makes streams and backups.
	Admin = "admin"
	// NATS has the servers' configuration and certificate.
	NATS = "nats"
	// Public has the CA's certificate alone.
	Public = "public"
)

// The files in them.
const (
	CAFile      = "ca.crt"
	UserFile    = "nats.nk"
	CallersFile = "callers.nk"
	TrimmerFile = "trimmer.nk"
	CalloutFile = "callout.nk"
	ServerFile  = "nats.conf"

	caKeyFile = "ca.key"
	certFile  = "tls.crt"
	keyFile   = "tls.key"
)

var (
	services    = []string{mesh.Authority, mesh.Bidding, mesh.Execution, mesh.Verification, mesh.Monitoring, mesh.Edge}
	hostPattern = regexp.MustCompile(`^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$`)
	loopback    = []string{"localhost", "127.0.0.1", "::1"}
)

// Plan says where a deployment's parts are reached. Loopback's names are added to both certificates.
type Plan struct {
	// Nodes are the NATS servers' hosts. More than one makes a cluster.
	Nodes []string
	// Hosts are the names by which callers reach the edge and NATS.
	Hosts []string
}

// Check refuses a plan that could not work.
func (p Plan) Check() error {
	if n := len(slices.Compact(slices.Sorted(slices.Values(p.Nodes)))); n != len(p.Nodes) || n != 1 && n != 3 && n != 5 {
		return errors.New("NATS needs 1, 3 or 5 different nodes")
	}
	for _, host := range slices.Concat(p.Nodes, p.Hosts) {
		if !hostPattern.MatchString(host) && net.ParseIP(host) == nil {
			return fmt.Errorf("%s is not a host name or an IP address, with no scheme or port", hint.Quote(host))
		}
	}
	return nil
}

// Write fills a folder. It never replaces a key that others rely on. It writes NATS's
// configuration afresh, and replaces a certificate whose names have changed or whose end is near.
func Write(dir string, plan Plan) error {
	if err := plan.Check(); err != nil {
		return err
	}
	parties := slices.Concat(services, []string{Admin, NATS, Public})
	for _, party := range parties {
		if err := os.MkdirAll(filepath.Join(dir, party), 0o700); err != nil {
			return err
		}
	}
	ca, err := openCA(dir)
	if err != nil {
		return err
	}
	for _, party := range parties {
		if err := ca.writeCertificates(filepath.Join(dir, party), plan.names(party), party == NATS); err != nil {
			return err
		}
	}
	if err := writeServer(dir, plan); err != nil {
		return err
	}
	if _, err := audit.CreateKey(filepath.Join(dir, mesh.Monitoring)); err != nil {
		return err
	}
	if err := connectionkey.Create(filepath.Join(dir, mesh.Execution)); err != nil {
		return err
	}
	return keyring.Create(filepath.Join(dir, mesh.Authority))
}

// names gives those in a party's certificate, if it listens.
func (p Plan) names(party string) []string {
	switch party {
	case Admin, Public:
		return nil
	case NATS:
		return slices.Concat(p.Nodes, p.Hosts, loopback)
	case mesh.Edge:
		return slices.Concat([]string{party}, p.Hosts, loopback)
	default:
		return []string{party}
	}
}

// ReadKey reads a NATS key from a file that holds its seed: alone, or as part of a credentials file.
func ReadKey(path string) (key nkeys.KeyPair, public string, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, "", fmt.Errorf("read a NATS key: %w", err)
	}
	if key, err = nkeys.ParseDecoratedNKey(bytes.TrimPrefix(text, []byte("\uFEFF"))); err != nil {
		return nil, "", fmt.Errorf("%s holds no NATS key", path)
	}
	public, err = key.PublicKey()
	return key, public, err
}

// ensureKey makes a NATS key unless the file has one, and gives its public half.
func ensureKey(path string, kind nkeys.PrefixByte) (string, error) {
	if _, public, err := ReadKey(path); !errors.Is(err, fs.ErrNotExist) {
		return public, err
	}
	key, err := nkeys.CreatePair(kind)
	if err != nil {
		return "", err
	}
	seed, _ := key.Seed() // a key just made has one
	if err := durable.Create(path, append(seed, '\n')); err != nil {
		return "", err
	}
	_, public, err := ReadKey(path)
	return public, err
}
