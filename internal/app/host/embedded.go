package host

import (
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/internal/platform/natsd"
)

// What `remit dev` keeps in the data folder, beside the keys.
const (
	storeFolder = "nats"
	lockFile    = "lock"
	// urlFile lets commands that can read the keys reach the running server too.
	urlFile = "nats.url"
)

const (
	serviceAccount = "REMIT"
	serviceUser    = "remit"
	callersUser    = "callers"
)

// accounts keeps outside callers, who are authenticated by callout, apart from the services and the ledger.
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
	store    string // within dir, unless it is a copy
	lock     *flock.Flock
	server   atomic.Pointer[natsd.Server] // replaced after a full disk
	address  string
	password string
	issuer   nkeys.KeyPair
	// unannounced is why urlFile could not be written.
	unannounced error
}

// lockEmbedded takes a data folder, and starts nothing yet.
func lockEmbedded(dir string) (*embedded, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the data folder: %w", err)
	}
	e := newEmbedded(dir)
	return e, e.take(flock.New(filepath.Join(dir, lockFile)))
}

// newEmbedded makes a password for this start alone, since a client in the services' account bypasses every check.
func newEmbedded(dir string) *embedded {
	issuer, _ := nkeys.CreateAccount() // fails only if crypto/rand does
	return &embedded{dir: dir, store: filepath.Join(dir, storeFolder), password: rand.Text(), issuer: issuer}
}

func (e *embedded) take(lock *flock.Flock) error {
	switch locked, err := lock.TryLock(); {
	case err != nil:
		return fmt.Errorf("lock the data folder: %w", err)
	case !locked:
		return fmt.Errorf("the data folder %s %w", e.dir, ErrInUse)
	}
	e.lock = lock
	return nil
}

// openEmbedded checks the folder's files, and then listens on address, unless that is empty.
func openEmbedded(cfg *config.Config, address string, log *slog.Logger) (*embedded, error) {
	e, err := lockEmbedded(cfg.Data)
	if err != nil {
		return nil, err
	}
	if err = e.mend(cfg, log); err == nil {
		err = e.start(address)
	}
	if err != nil {
		e.close()
		return nil, err
	}
	return e, nil
}

func (e *embedded) start(address string) error {
	options := natsd.Options(e.store)
	public, _ := e.issuer.PublicKey() // a key just made has one
	if err := options.ProcessConfigString(fmt.Sprintf(accounts, serviceUser, callersUser, e.password, mesh.CallersAccount, public)); err != nil {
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
	started, err := natsd.Start(options)
	if err != nil {
		return err
	}
	if e.server.Store(started); address == "" || e.address != "" {
		return nil
	}
	e.address = started.Addr().String()
	if e.unannounced = e.announce(); errors.Is(e.unannounced, syscall.ENOSPC) {
		return nil // recoverFromFullDisks tries again
	}
	return e.unannounced
}

func (e *embedded) announce() error {
	url := fmt.Appendf(nil, "nats://%s:%s@%s", serviceUser, e.password, reachable(e.address))
	return os.WriteFile(filepath.Join(e.dir, urlFile), url, 0o600)
}

func (e *embedded) dial(name string) (*nats.Conn, error) { return e.dialAs(serviceUser, name) }

func (e *embedded) dialCallers() (*nats.Conn, error) { return e.dialAs(callersUser, callersUser) }

func (e *embedded) dialAs(user, name string) (*nats.Conn, error) {
	return nats.Connect("", nats.InProcessServer(e), nats.Name(name),
		nats.UserInfo(user, e.password), nats.MaxReconnects(-1), nats.ReconnectWait(100*time.Millisecond))
}

// InProcessConn reaches whichever server is running.
func (e *embedded) InProcessConn() (net.Conn, error) { return e.server.Load().InProcessConn() }

func (e *embedded) close() {
	if running := e.server.Load(); running != nil {
		running.Stop()
	}
	if e.address != "" {
		_ = os.Remove(filepath.Join(e.dir, urlFile))
	}
	if e.lock != nil {
		_ = e.lock.Unlock()
	}
}
