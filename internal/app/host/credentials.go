package host

import (
	"bytes"
	"context"
	"log/slog"
	"net"
	"net/url"
	"os"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/remit/remit/internal/app/provision"
	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/internal/platform/service"
)

// securityOptions gives a NATS connection's TLS settings and credentials.
func securityOptions(cfg *config.Config) (options []nats.Option, err error) {
	certificates, err := loadNATSTLS(cfg.NATS)
	if err != nil {
		return nil, err
	}
	if cfg.NATS.CAFile != "" || cfg.NATS.CertFile != "" || needsTLS(cfg) {
		options = append(options, nats.Secure(certificates.current.Load()))
	}
	path := cfg.NATS.CredentialsFile
	if path == "" {
		return options, nil
	}
	key, public, err := provision.ReadKey(path)
	if err != nil {
		return nil, err
	}
	identity := nats.Nkey(public, key.Sign)
	if text, _ := os.ReadFile(path); bytes.Contains(text, []byte("BEGIN NATS USER JWT")) {
		identity = nats.UserCredentials(path)
	}
	return append(options, identity, nats.CustomInboxPrefix(provision.Inbox(public))), nil
}

// needsTLS reports whether any of the servers is off loopback, with plaintext not allowed.
func needsTLS(cfg *config.Config) bool {
	for server := range strings.SplitSeq(cfg.NATS.URL, ",") {
		if server = strings.TrimSpace(server); !strings.Contains(server, "://") {
			server = "nats://" + server
		}
		if u, err := url.Parse(server); err == nil && u.Host != "" && !cfg.TLS.AllowsPlaintext(net.JoinHostPort(u.Hostname(), "0")) {
			return true
		}
	}
	return false
}

// configureOwnKeys gives a service the NATS key that only it has, if the config names one: the edge's
// and authority's for the NATS transport, and monitoring's for trimming.
func configureOwnKeys(ctx context.Context, host *service.Host, name string, log *slog.Logger, options ...nats.Option) (err error) {
	cfg := *host.Config
	switch {
	case name == mesh.Edge && cfg.NATS.CallersCredentialsFile != "":
		cfg.NATS.CredentialsFile = cfg.NATS.CallersCredentialsFile
		host.DialCallers = func() (*nats.Conn, error) { return connect(ctx, &cfg, "callers", log, options...) }
	case name == mesh.Monitoring && cfg.NATS.TrimmerCredentialsFile != "":
		cfg.NATS.CredentialsFile = cfg.NATS.TrimmerCredentialsFile
		host.DialTrimmer = func() (*nats.Conn, error) { return connect(ctx, &cfg, "trimmer", log, options...) }
	case name == mesh.Authority && cfg.NATS.CalloutKeyFile != "":
		host.CalloutKey, _, err = provision.ReadKey(cfg.NATS.CalloutKeyFile)
	}
	return err
}

// digestKey gives the seed of the service's NATS user, which its replicas share and the admin's user does not have.
func digestKey(cfg *config.Config) ([]byte, error) {
	if cfg.NATS.CredentialsFile == "" {
		return nil, nil
	}
	key, _, err := provision.ReadKey(cfg.NATS.CredentialsFile)
	if err != nil {
		return nil, err
	}
	return key.Seed()
}
