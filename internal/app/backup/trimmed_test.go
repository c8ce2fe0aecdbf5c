package backup_test

import (
	"bufio"
	"encoding/json"
	"flag"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit/remit/internal/app/host"
	"github.com/remit/remit/internal/base/backoff"
	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/platform/snapshot"
	"github.com/remit/remit/internal/store/audit"
	"github.com/remit/remit/internal/store/ledgerstore"
	"github.com/remit/remit/internal/testkit/webhooktest"
	"github.com/remit/remit/pkg/client"
	"github.com/remit/remit/pkg/remitv1"
)

var releaseBinary = flag.String("release", "", "the last release's executable, which .ci/upgrade builds")

// trimAll restarts the gateway so that it trims, until NATS has purged all that it holds now.
func (g gateway) trimAll() {
	refused(g.t, g.Stop(), "")
	must(host.PrepareTrimming(g.t.Context(), g.Config, quiet))
	g.Config.Retention.LedgerSecs = 1
	g.resume()
	dial, release, err := host.Attach(g.t.Context(), g.Config, quiet)
	refused(g.t, err, "")
	defer release()
	nc := must(dial("test"))
	defer nc.Close()
	stream := must(must(jetstream.New(nc)).Stream(g.t.Context(), ledgerstore.Stream))
	last := stream.CachedInfo().State.LastSeq
	must(g.Operator.CreateEntity(g.t.Context(), &remitv1.CreateEntityRequest{Name: "newest", Kind: "agent", Namespace: "trimming", Scope: mayRun})) // which stays
	for must(stream.Info(g.t.Context())).State.FirstSeq <= last {
		refused(g.t, backoff.Sleep(g.t.Context(), 50*time.Millisecond), "")
	}
}

// loseAll leaves the keys, the checkpoints and the archive.
func (g gateway) loseAll() {
	refused(g.t, g.Stop(), "")
	remove(g.t, g.store())
	remove(g.t, filepath.Join(g.Config.Data, snapshot.Folder))
}

func (g gateway) shows(tokens map[string]string, want []string) {
	g.t.Helper()
	if got := g.describe(tokens); !slices.Equal(got, want) {
		g.t.Fatalf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestTheReleasesFixtureIsWholeAfterATrimAndAfterLosingNATS(t *testing.T) {
	t.Parallel()
	g := start(t, func(cfg *config.Config) {
		restoreFixture(t, cfg, released)
		cfg.Retention.Archive = "file://" + t.TempDir()
	})
	want := readFixture(t, released)
	g.shows(want.Tokens, want.Shown)
	g.outlivesTrimsAndLosses(want.Tokens)
}

func TestWhatTheReleaseWroteCanBeTrimmed(t *testing.T) {
	if *releaseBinary == "" {
		t.Skip("it runs only with -release")
	}
	tokens := readFixture(t, released).Tokens
	start(t, func(cfg *config.Config) {
		withCRM(t, cfg)
		copyFolder(t, filepath.Join(fixtureFolder(released), audit.Folder), filepath.Join(cfg.Data, audit.Folder))
		if output, err := exec.Command(*releaseBinary, "restore", releasedBackup, "--dev", "--data", cfg.Data).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		workOnRelease(t, cfg, tokens)
		cfg.Retention.Archive = "file://" + t.TempDir()
	}).outlivesTrimsAndLosses(tokens, "token added true", "released 0 alice cancelled cancelled")
}

// workOnRelease has the release serve a data folder, register an entity and cancel a run.
func workOnRelease(t *testing.T, cfg *config.Config, tokens map[string]string) {
	const free = "127.0.0.1:0"
	dev := exec.CommandContext(t.Context(), *releaseBinary, "dev", "--json", "--data", cfg.Data,
		"--http", free, "--ws", free, "--mcp", free, "--grpc", free, "--nats", free, "--admin", free)
	dev.Stderr = t.Output()
	output := bufio.NewReader(must(dev.StdoutPipe()))
	refused(t, dev.Start(), "")
	var ready struct{ URL string }
	refused(t, json.Unmarshal(must(output.ReadBytes('\n')), &ready), "")
	operator := must(client.New(ready.URL, tokens["operator"]))
	defer operator.Close()
	tokens["added"] = must(operator.CreateEntity(t.Context(), &remitv1.CreateEntityRequest{Name: "added", Kind: "agent", Scope: mayRun})).Token
	spec := &remitv1.FlowSpec{Name: "released", Tasks: []*remitv1.TaskSpec{{Id: "a", RequiredCapabilities: []string{"score"}}}}
	alice := operator.WithToken(tokens["alice"])
	run := must(alice.RunFlow(t.Context(), &remitv1.RunRequest{Spec: spec})).RunId
	must(alice.Revoke(t.Context(), &remitv1.RevokeRequest{Id: run}))
	must(alice.GetRun(t.Context(), &remitv1.GetRunRequest{Id: run, Wait: true}))
	refused(t, dev.Process.Signal(os.Interrupt), "")
	refused(t, dev.Wait(), "")
}

// outlivesTrimsAndLosses takes a gateway that has the release's fixture, and perhaps more, which it must show.
func (g gateway) outlivesTrimsAndLosses(tokens map[string]string, more ...string) {
	want, held := g.describe(tokens), must(audit.Newest(fixtureFolder(released)))
	for _, line := range more {
		if !strings.Contains(strings.Join(want, "\n"), line) {
			g.t.Fatalf("%q is not among %q", line, want)
		}
	}
	loseNATS := func(from string) {
		g.loseAll()
		if restored := must(g.restore(from, false)); restored.Chunks == 0 || (restored.Trimmed > 0) != (g.Config.Retention.LedgerSecs > 0) {
			g.t.Errorf("restored %+v", restored)
		}
	}
	whole := func() {
		g.shows(tokens, want)
		refused(g.t, g.verify("", held), "")
	}
	loseNATS(g.Config.Retention.Archive)
	g.resume()
	whole()
	g.trimAll()
	whole()
	loseNATS("")
	g.resume()
	whole()

	// The run that waited for a person goes on, though NATS has none of its commits.
	g.work(tokens["scorer"])
	if run := g.await(g.approve(tokens["carol"])); run.State != "completed" {
		g.t.Errorf("the waiting run is %s: %s", run.State, run.Reason)
	}
}

func TestADamagedPayloadInTheArchiveIsNamedBeforeAnythingChanges(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	g := start(t, func(cfg *config.Config) {
		restoreFixture(t, cfg, released)
		cfg.Retention.Archive = "file://" + dir
	})
	g.loseAll()
	pack := must(filepath.Glob(filepath.Join(dir, "payloads", "*")))[0]
	rewrite(t, pack, func(data []byte) []byte { return data[:len(data)-1] })
	refused(t, second(g.restore("", true)), filepath.Base(pack))
	refused(t, g.whyNotStarted(), "the ledger is missing")
	remove(t, pack)
	must(g.restore("", false))
	g.resume()
}

func TestALossPastATrimmedArchiveIsAccepted(t *testing.T) {
	t.Parallel()
	address := "file://" + t.TempDir()
	g := start(t, func(cfg *config.Config) { cfg.Retention.Archive = address })
	alice := g.Entity("alice", "human", mayRun)
	g.trimAll()
	refused(t, g.Stop(), "")
	g.Config.Retention = config.Retention{Archive: "file://" + filepath.Join(g.TokenFile, "away")}
	g.resume()
	g.Entity("lost", "human", mayRun)
	g.loseAll()

	g.Config.Retention.Archive = address
	refused(t, second(g.restore("", false)), "the archive is behind its checkpoint")
	must(g.restore("", true))
	g.resume()
	entities := must(g.Operator.ListEntities(t.Context(), &remitv1.ListEntitiesRequest{})).Entities
	if slices.ContainsFunc(entities, func(e *remitv1.Entity) bool { return e.Name == "lost" }) || g.works(alice.Token) || !g.works(must(g.Operator.RotateEntity(t.Context(), &remitv1.RotateEntityRequest{Name: "alice"})).Token) {
		t.Errorf("the entities are %v, or the wrong token of alice's works", entities)
	}
	held := g.checkpoint()
	g.loseAll()
	if restored := must(g.restore("", false)); restored.Commits != held.Size || restored.Epoch != 2 {
		t.Errorf("the archive did not follow the new epoch: %+v", restored)
	}
}

func TestAWebhookGoesOnFromItsPlaceInTheArchive(t *testing.T) {
	t.Parallel()
	receiver := webhooktest.New(t)
	receiver.Status.Store(http.StatusServiceUnavailable)
	g := start(t, func(cfg *config.Config) {
		cfg.Webhooks, cfg.Retention.Archive = []config.Webhook{receiver.Hook("CHANNEL_CREATED")}, "file://"+t.TempDir()
	})
	must(g.Operator.CreateChannel(t.Context(), &remitv1.CreateChannelRequest{Name: "alerts"}))
	waiting := receiver.Next()
	g.loseAll()
	must(g.restore("", false))
	receiver.Status.Store(http.StatusOK)
	g.resume()
	if sent := receiver.Taken(); sent.ID() != waiting.ID() {
		t.Errorf("got %s, want %s", sent.ID(), waiting.ID())
	}
}
