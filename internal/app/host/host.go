// Package host puts the services in a process: all six on an embedded NATS
// server for development, or one against a deployment's NATS.
package host

import (
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/nats-io/nats.go"

	"github.com/remit/remit/internal/base/hint"
	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/internal/platform/service"
	"github.com/remit/remit/services/authority"
	"github.com/remit/remit/services/bidding"
	"github.com/remit/remit/services/edge"
	"github.com/remit/remit/services/execution"
	"github.com/remit/remit/services/monitoring"
	"github.com/remit/remit/services/verification"
)

// Names lists the services.
func Names() []string {
	var names []string
	for _, s := range services(nil) {
		names = append(names, s.Name)
	}
	return names
}

// CheckName refuses what is not one of Names.
func CheckName(name string) error {
	if !slices.Contains(Names(), name) {
		return fmt.Errorf("there is no service %s%s", hint.Quote(name), hint.Choose(name, Names()))
	}
	return nil
}

// Serve runs one service until ctx ends. It waits for NATS and for a new
// deployment's streams, and survives any outage. ready is given the service's addresses, by listener.
func Serve(ctx context.Context, name string, cfg *config.Config, log *slog.Logger, ready func(addresses map[string]string)) error {
	if err := CheckName(name); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	reloads := watchHangups(ctx, cfg, stop)
	certificates, err := loadNATSTLS(cfg.NATS)
	if err != nil {
		return err
	}
	admin, err := openAdmin(name, cfg.Listen.Admin, cfg.TLS)
	if err != nil {
		return err
	}
	defer admin.close()
	admin.metrics.WatchCertificate("nats_client", certificates.expiry)
	dial := func(name string) (*nats.Conn, error) { return connect(ctx, cfg, name, log, certificates.option) }
	if name != mesh.Edge {
		if err := awaitLedger(ctx, dial, name, cfg.Data, admin, log); err != nil && ctx.Err() == nil {
			return err
		}
	}
	host := service.Host{Config: cfg, Log: log, Dial: dial, OnReady: ready, Reloads: reloads, OnReload: []service.Prepare{certificates.prepare}}
	if host.DigestKey, err = digestKey(cfg); err != nil {
		return err
	}
	host.SnapshotKey = host.DigestKey
	if err := configureOwnKeys(ctx, &host, name, log, certificates.option); err != nil {
		return err
	}
	err = service.Run(ctx, admin.watch(host), services(nil)[slices.Index(Names(), name)])
	if ctx.Err() != nil {
		return nil //nolint:nilerr // asked to stop
	}
	return err
}

// services lists the six. signIn is nil except under `remit dev`.
func services(signIn *links) []service.Service {
	runEdge := edge.Run
	if signIn != nil {
		runEdge = edge.WithLinks(signIn.redeem)
	}
	return []service.Service{
		{Name: mesh.Authority, Run: authority.Run},
		{Name: mesh.Bidding, Run: bidding.Run},
		{Name: mesh.Execution, Run: execution.Run},
		{Name: mesh.Verification, Run: verification.Run},
		{Name: mesh.Monitoring, Run: monitoring.Run},
		{Name: mesh.Edge, Run: runEdge},
	}
}
