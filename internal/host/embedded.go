package host

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"github.com/nats-io/nkeys"

	"github.com/remit/remit/internal/callers"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/remit/remit/internal/natsd"
)

// What `remit dev` keeps in the data folder, beside the keys.
const (
	storeFolder = "nats"
	lockFile    = "lock"
	// urlFile lets commands that can read the keys reach the running server too.
	urlFile = "nats.url"
)

const (
	serviceUser = "remit"
	doorUser    = "door"
)

// accounts keeps outside callers, who come in by callout, apart from the services and the ledger.
const accounts = `
accounts {
  REMIT { jetstream: enabled, users: [{user: %[1]s, password: %[3]q}] }
  %[4]s { users: [{user: %[2]s, password: %[3]q}] }
}
authorization { timeout: 10, auth_callout { issuer: %[5]s, account: REMIT, auth_users: [%[1]s, %[2]s] } }
`

// ErrInUse means that another process has the data folder open.
var ErrInUse = errors.New("is in use by another remit: stop that one, or choose another folder with --data")

// embedded is a NATS server on a data folder, which it has to itself.
type embedded struct {
	dir      string
	lock     *flock.Flock
	server   *natsd.Server
	address  string
	password string
	issuer   nkeys.KeyPair
}

// openEmbedded listens on address, unless that is empty. Whoever is on the mesh
// is past every check, so that account admits only a password made for this start.
func openEmbedded(dir, address string) (*embedded, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the data folder: %w", err)
	}
	e := &embedded{dir: dir, lock: flock.New(filepath.Join(dir, lockFile)), password: rand.Text()}
	switch locked, err := e.lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("lock the data folder: %w", err)
	case !locked:
		return nil, fmt.Errorf("the data folder %s %w", dir, ErrInUse)
	}
	if err := e.start(address); err != nil {
		e.close()
		return nil, err
	}
	return e, nil
}

func (e *embedded) start(address string) (err error) {
	options := natsd.Options(filepath.Join(e.dir, storeFolder))
	if e.issuer, err = nkeys.CreateAccount(); err != nil {
		return err
	}
	public, _ := e.issuer.PublicKey() // a key just made has one
	if err := options.ProcessConfigString(fmt.Sprintf(accounts, serviceUser, doorUser, e.password, callers.Account, public)); err != nil {
		return err
	}
	if address != "" {
		// The server would tell only its log that the port is taken.
		probe, err := net.Listen("tcp", address)
		if err != nil {
			return fmt.Errorf("listen for NATS (choose another address with --nats): %w", err)
		}
		bound := probe.Addr().(*net.TCPAddr)
		_ = probe.Close()
		options.DontListen, options.Host, options.Port = false, bound.IP.String(), bound.Port
		if _, port, _ := net.SplitHostPort(address); port == "0" {
			options.Port = server.RANDOM_PORT
		}
	}
	if e.server, err = natsd.Start(options); err != nil || address == "" {
		return err
	}
	e.address = e.server.Addr().String()
	url := fmt.Appendf(nil, "nats://%s:%s@%s", serviceUser, e.password, reachable(e.address))
	return os.WriteFile(filepath.Join(e.dir, urlFile), url, 0o600)
}

func (e *embedded) dial(name string) (*nats.Conn, error) { return e.dialAs(serviceUser, name) }

func (e *embedded) dialCallers() (*nats.Conn, error) { return e.dialAs(doorUser, doorUser) }

func (e *embedded) dialAs(user, name string) (*nats.Conn, error) {
	return nats.Connect("", nats.InProcessServer(e.server.Server), nats.Name(name),
		nats.UserInfo(user, e.password), nats.MaxReconnects(-1))
}

func (e *embedded) close() {
	if e.server != nil {
		e.server.Stop()
	}
	_ = os.Remove(filepath.Join(e.dir, urlFile))
	_ = e.lock.Unlock()
}
