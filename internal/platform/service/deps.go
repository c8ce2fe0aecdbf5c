// Package service is the shell that all six services share. Each service has this form:
//
//	func Run(ctx context.Context, deps *service.Deps) error {
//		s := &server{Deps: deps, view: newView()}
//		if err := deps.Follow(ctx, s.view.Apply); err != nil {
//			return err
//		}
//		s.register()
//		return deps.Serve(ctx, s.keepTime)
//	}
//
//	func (s *server) register() {
//		service.Handle(s.Deps, remitv1.FlowService_GetFlow_FullMethodName, mesh.Quick, s.getFlow)
//		mesh.Handle(s.Server, mesh.Quick, s.openEnvelope)
//	}
package service

import (
	"context"
	"log/slog"
	"net/url"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	"golang.org/x/sync/errgroup"

	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/internal/platform/metrics"
	"github.com/remit/remit/internal/platform/snapshot"
	"github.com/remit/remit/internal/store/archive"
	"github.com/remit/remit/internal/store/erasure"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/store/ledgerstore"
	"github.com/remit/remit/internal/store/payloadstore"
)

// Service is one of the six.
type Service struct {
	Name string
	Run  func(context.Context, *Deps) error
}

// Deps is what a service is given. The edge has no ledger, grants, labels, payloads or snapshot.
type Deps struct {
	// Config is the config at start. Current gives the one in force.
	Config   *config.Config
	Log      *slog.Logger
	Metrics  *metrics.Set
	Mesh     *mesh.Conn
	Server   *mesh.Server
	Ledger   *ledgerstore.Ledger
	Grants   *grant.Tree
	Labels   *grant.Labels
	Payloads *payloadstore.Store
	Erasures *erasure.View
	Snapshot *snapshot.Store
	// Archive is nil unless retention.archive is set. Only monitoring writes to it.
	Archive *archive.Archive

	name    string
	process *process
}

// Follow adds a service's views, if it has any, to the process's ledger follower, and returns once they have caught up.
// Every service but the edge calls it once. Grants sees each commit before the views do.
//
// A start from a snapshot shows these views only the commits that still matter.
// A view that sums up history goes to snapshot.Keep instead, before Follow.
func (d *Deps) Follow(ctx context.Context, views ...ledger.View) error {
	d.Snapshot.Add(views...)
	p := d.process
	p.mu.Lock()
	if p.toJoin--; p.toJoin == 0 {
		close(p.joined)
	}
	p.mu.Unlock()
	select {
	case <-p.caughtUp:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Serve answers calls, and runs the service's loops, until ctx ends or one of them fails.
func (d *Deps) Serve(ctx context.Context, loops ...func(context.Context) error) error {
	// The loops keep running while calls drain, since those may need them.
	work, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	group, work := errgroup.WithContext(work)
	for _, loop := range loops {
		group.Go(func() error {
			if err := loop(work); work.Err() == nil {
				return err
			}
			return nil
		})
	}
	group.Go(func() error {
		defer stop()
		serving, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(work, cancel)()
		return d.Server.Serve(serving, d.process.serving)
	})
	return group.Wait()
}

// Announce records an address that the service listens on, before it serves.
func (d *Deps) Announce(listener, address string) {
	d.process.mu.Lock()
	defer d.process.mu.Unlock()
	d.process.addresses[listener] = address
}

// PublicURL gives where people reach the HTTP listener, with no slash at its end. If the config does not say,
// that is known only when this process has the listener, on loopback; otherwise it gives "".
func (d *Deps) PublicURL() string {
	cfg := d.Current()
	if cfg.PublicURL != "" {
		return strings.TrimRight(cfg.PublicURL, "/")
	}
	d.process.mu.Lock()
	defer d.process.mu.Unlock()
	own := url.URL{Scheme: "http", Host: d.process.addresses["http"]}
	if !config.IsLoopback(&own) {
		return ""
	}
	if cfg.TLS.CertFile != "" {
		own.Scheme = "https"
	}
	return own.String()
}

// DialCallers joins the NATS account of outside callers. It gives nil if there is none.
func (d *Deps) DialCallers() (*nats.Conn, error) {
	if dial := d.process.host.DialCallers; dial != nil {
		return dial()
	}
	return nil, nil
}

// DialTrimmer connects as the NATS user that may purge the ledger.
func (d *Deps) DialTrimmer() (*nats.Conn, error) {
	if dial := d.process.host.DialTrimmer; dial != nil {
		return dial()
	}
	return d.process.host.Dial("trimmer")
}

// SnapshotsCover gives the last commit that every service's shared snapshot has.
func (d *Deps) SnapshotsCover(ctx context.Context) (uint64, error) {
	return snapshot.Covered(ctx, d.process.reads)
}

// CalloutKey signs the answers that let outside callers into NATS. It is nil if there are to be none.
func (d *Deps) CalloutKey() nkeys.KeyPair { return d.process.host.CalloutKey }

// Actor names the service in an event that it causes by itself, under a grant if one applies.
func (d *Deps) Actor(grantID string) *ledgerv1.Actor { return ledger.ServiceActor(d.name, grantID) }
