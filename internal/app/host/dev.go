package host

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/remit/remit/internal/app/check"
	"github.com/remit/remit/internal/authz/keyring"
	"github.com/remit/remit/internal/base/secret"
	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/platform/service"
)

const free = "127.0.0.1:0"

// Gateway is all six services, serving in this process.
type Gateway struct {
	// Addresses has the bound HOST:PORT of each listener: http, ws, mcp, grpc, nats and admin.
	Addresses map[string]string
	// URL is what REMIT_URL should be.
	URL string
	// Token is the operator's, and TokenFile is where it is kept.
	Token     secret.Text
	TokenFile string

	links links
	stop  context.CancelFunc
	done  chan struct{}
	err   error
}

// OnFreePorts gives the default settings, but with the data in dir and every listener on a free loopback port.
func OnFreePorts(dir string) *config.Config {
	cfg := config.Default()
	cfg.Data, cfg.Listen = dir, config.Listen{HTTP: free, WS: free, MCP: free, GRPC: free, NATS: free, Admin: free}
	return cfg
}

// Dev starts a gateway on an embedded NATS server, and returns once it serves.
// It runs until ctx ends, Stop is called or a service fails.
func Dev(ctx context.Context, cfg *config.Config, log *slog.Logger) (*Gateway, error) {
	if !cfg.TLS.AllowsPlaintext(cfg.Listen.NATS) {
		return nil, errors.New("the embedded NATS server has no TLS: keep listen.nats on loopback, or set tls.allow_plaintext")
	}
	if damaged := check.Keys(cfg.Data); len(damaged) > 0 { // before NATS touches a file
		return nil, damaged[0]
	}
	ctx, stop := context.WithCancel(ctx)
	reloads := watchHangups(ctx, cfg, stop)
	store, err := openEmbedded(cfg, cfg.Listen.NATS, log)
	if err != nil {
		stop()
		return nil, err
	}
	admin, err := openAdmin("all", cmp.Or(cfg.Listen.Admin, free), cfg.TLS)
	if err != nil {
		stop()
		store.close()
		return nil, err
	}
	g := &Gateway{TokenFile: filepath.Join(cfg.Data, keyring.OperatorTokenFile), stop: stop, done: make(chan struct{})}
	ready := make(chan map[string]string, 1)
	go func() {
		defer close(g.done)
		defer admin.close()
		defer store.close()
		if g.err = prepareOnce(ctx, store, cfg, log); g.err == nil {
			host := service.Host{Config: cfg, Log: log, Dial: store.dial, OnReady: func(addresses map[string]string) { ready <- addresses }}
			host.DialCallers, host.CalloutKey = store.dialCallers, store.issuer
			host.Reloads, host.Alone, host.DigestKey = reloads, true, []byte(rand.Text()) // there is no other replica to agree with
			batches := newStaging(store.store, sharedMemory)
			batches.start()
			defer batches.stop()
			host.QuickBatches = batches.linked.Load
			group, ctx := errgroup.WithContext(ctx)
			group.Go(func() error { batches.watch(ctx, log); return nil })
			group.Go(func() error { return store.recoverFromFullDisks(ctx, cfg, log) })
			group.Go(func() error {
				defer stop()
				return service.Run(ctx, admin.watch(host), services(&g.links)...)
			})
			g.err = group.Wait()
		}
	}()
	select {
	case <-g.done:
		defer stop()
		return nil, cmp.Or(g.err, ctx.Err(), errors.New("the services stopped before they served"))
	case g.Addresses = <-ready:
	}
	token, err := os.ReadFile(g.TokenFile)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("read the operator's token: %w", err), g.Stop())
	}
	g.Addresses["nats"] = store.address
	g.URL, g.Token = webURL(cfg, g.Addresses["http"]), secret.Text(strings.TrimSpace(string(token)))
	return g, nil
}

// Wait returns once the gateway has stopped, with the error that stopped it, if one did.
func (g *Gateway) Wait() error {
	<-g.done
	return g.err
}

// Stop drains the services, closes the data folder, and returns as Wait does.
func (g *Gateway) Stop() error {
	g.stop()
	return g.Wait()
}

// prepareOnce makes the streams only for a folder that has no keys yet. So a
// ledger that has gone missing stops the start, and is not replaced by an empty one.
func prepareOnce(ctx context.Context, store *embedded, cfg *config.Config, log *slog.Logger) error {
	if hasKeys(cfg.Data) {
		return createLesserKeys(cfg.Data, log)
	}
	nc, err := store.dial("init")
	if err != nil {
		return err
	}
	defer nc.Close()
	return prepare(ctx, nc, cfg, 1, log)
}

// webURL gives the URL of one of this process's HTTP listeners.
func webURL(cfg *config.Config, address string) string {
	if cfg.TLS.CertFile != "" {
		return "https://" + reachable(address)
	}
	return "http://" + reachable(address)
}

// reachable turns an address that was listened on into one to dial.
func reachable(address string) string {
	host, port, _ := net.SplitHostPort(address)
	if net.ParseIP(host).IsUnspecified() {
		return net.JoinHostPort("127.0.0.1", port)
	}
	return address
}
