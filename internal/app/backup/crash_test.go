package backup_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/remit/remit/internal/app/backup"
	"github.com/remit/remit/internal/app/host"
	"github.com/remit/remit/internal/platform/natsd"
	"github.com/remit/remit/internal/store/ledgerstore"
	"github.com/remit/remit/internal/store/payloadstore"
)

// change matches a request that changes what NATS stores.
var change = regexp.MustCompile(`H?PUB (\$JS\.API\.(STREAM\.(CREATE|DELETE|UPDATE)|CONSUMER\.CREATE\.\w+\.queue)|ledger\.|payload\.)`)

// crashing is a connection that ends for good just before one of its changes.
type crashing struct {
	net.Conn
	server  *natsd.Server
	left    int
	crashed atomic.Bool
	stop    func()
	// streak counts the messages in a row. Only the first few are steps.
	streak int
}

func (c *crashing) InProcessConn() (_ net.Conn, err error) {
	c.Conn, err = c.server.InProcessConn()
	return c, err
}

func (c *crashing) Write(data []byte) (int, error) {
	for _, at := range change.FindAllIndex(data, -1) {
		if c.streak++; strings.Contains(string(data[at[0]:at[1]]), "JS.API") {
			c.streak = 0
		}
		if c.streak > 2 && !strings.Contains(string(data[at[0]:]), "loss_accepted") {
			continue
		}
		if c.left--; c.left < 0 {
			_, _ = c.Conn.Write(append(slices.Clone(data[:at[0]]), "PING\r\n"...))
			_, _ = c.Conn.Write([]byte("PING\r\n")) // taken only once the server has dealt with the rest
			c.crashed.Store(true)
			c.stop()
			return 0, errors.Join(net.ErrClosed, c.Close())
		}
	}
	return c.Conn.Write(data)
}

// crashAt reports whether work got as far as that step.
func (d *deployment) crashAt(step int, work func(context.Context, backup.Gateway) (backup.Summary, error)) bool {
	ctx, stop := context.WithCancel(d.t.Context())
	defer stop()
	c := &crashing{server: d.nats, left: step, stop: stop}
	nc := must(nats.Connect("", nats.InProcessServer(c), nats.NoReconnect(), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})))
	defer nc.Close()
	if _, err := work(ctx, backup.Gateway{NATS: nc, Data: d.cfg.Data, Replicas: 1, Retention: d.cfg.Retention, Log: quiet}); !c.crashed.Load() {
		refused(d.t, err, "")
	}
	return c.crashed.Load()
}

// stored describes all that NATS holds. Each new epoch's commit is another, so it leaves that out.
func (d *deployment) stored() (lines []string) {
	ctx, js := d.t.Context(), d.js()
	for _, name := range []string{ledgerstore.Stream, payloadstore.Stream} {
		stream := must(js.Stream(ctx, name))
		info := stream.CachedInfo()
		lines = append(lines, fmt.Sprint(name, info.Config.DenyPurge, info.Config.Metadata[ledgerstore.RestoringKey]))
		for sequence := max(info.State.FirstSeq, 1); sequence <= info.State.LastSeq; sequence++ {
			m, err := stream.GetMsg(ctx, sequence)
			switch {
			case name == payloadstore.Stream && err == nil:
				lines = append(lines, fmt.Sprintf("%s %x", m.Subject, m.Data))
			case name == ledgerstore.Stream && !strings.Contains(string(must(m, err).Data), "loss_accepted"):
				lines = append(lines, fmt.Sprintf("%d %s %x", sequence, m.Subject, m.Data))
			}
		}
	}
	return append(lines, fmt.Sprint(must(ledgerstore.QueuePositions(ctx, js))))
}

func TestACrashAtAnyStepLosesAndDoublesNothing(t *testing.T) {
	t.Parallel()
	restore := func(from string, acceptLoss bool) func(context.Context, backup.Gateway) (backup.Summary, error) {
		return func(ctx context.Context, g backup.Gateway) (backup.Summary, error) {
			return g.Restore(ctx, from, acceptLoss)
		}
	}
	for name, c := range map[string]struct {
		before func(*deployment)
		work   func(context.Context, backup.Gateway) (backup.Summary, error)
		// loses is set if what NATS held must be kept in a file.
		loses bool
	}{
		"preparing":        {func(*deployment) {}, func(ctx context.Context, g backup.Gateway) (backup.Summary, error) { return g.Prepare(ctx) }, false},
		"an older backup":  {func(d *deployment) { d.revoke("lost"); d.archive() }, restore(releasedBackup, true), true},
		"a trimmed ledger": {func(d *deployment) { d.trim(40); d.archive(); d.loseNATS() }, restore("", false), false},
		"a hole, filled":   {func(d *deployment) { d.revoke("kept"); d.punch() }, restore(releasedBackup, false), true},
		"a hole, accepted": {func(d *deployment) { d.punch() }, restore("", true), true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			first := deployReleased(t)
			c.before(first)
			first.nats.Stop()
			whole := first.clone(t)
			whole.crashAt(1000, c.work)
			want, step := whole.stored(), 0
			for ; ; step++ {
				d := first.clone(t)
				if !d.crashAt(step, c.work) {
					break
				}
				d.crashAt(1000, c.work)
				if got := d.stored(); !slices.Equal(got, want) {
					t.Fatalf("after a crash at step %d, NATS has %d lines of %d, or others; it ends with %.80s", step, len(got), len(want), got[len(got)-1])
				}
				kept := must(filepath.Glob(filepath.Join(d.cfg.Data, "*.backup")))
				if c.loses && kept == nil || slices.Contains(kept, filepath.Join(d.cfg.Data, "restoring.backup")) {
					t.Fatalf("after a crash at step %d, the data folder has %v", step, kept)
				}
				d.nats.Stop()
			}
			if step < 6 {
				t.Errorf("there were only %d steps", step)
			}
		})
	}
}

func TestNoServiceStartsOnAHalfPreparedLedger(t *testing.T) {
	t.Parallel()
	d := deployReleased(t)
	d.crashAt(3, func(ctx context.Context, g backup.Gateway) (backup.Summary, error) { return g.Prepare(ctx) })
	d.noServiceStarts("interrupted")
	must(host.Restore(t.Context(), d.cfg, quiet, "", false)) // which does as well as the same command
	if must(d.js().Stream(t.Context(), ledgerstore.Stream)).CachedInfo().Config.DenyPurge {
		t.Error("it cannot be purged")
	}
}

// clone starts a copy of a stopped deployment.
func (d *deployment) clone(t *testing.T) *deployment {
	copied := func(dir string) string {
		to := t.TempDir()
		refused(t, os.CopyFS(to, os.DirFS(dir)), "")
		return to
	}
	c := &deployment{t: t, cfg: host.OnFreePorts(copied(d.cfg.Data)), store: copied(d.store), port: -1}
	if dir, ok := strings.CutPrefix(d.cfg.Retention.Archive, "file://"); ok {
		c.cfg.Retention.Archive = "file://" + copied(dir)
	}
	c.listen()
	t.Cleanup(func() { c.nats.Stop() })
	c.cfg.NATS.URL = c.nats.ClientURL()
	return c
}
