package backup_test

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit/remit/internal/app/host"
	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/platform/service"
	"github.com/remit/remit/internal/store/archive"
	"github.com/remit/remit/internal/store/audit"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/store/ledgerstore"
	"github.com/remit/remit/internal/store/payloadstore"
)

var releasedBackup = filepath.Join(fixtureFolder(released), "remit.backup")

// deployReleased gives a deployment that holds the release's fixture, and a webhook's queue.
func deployReleased(t *testing.T) *deployment {
	d := (&deployment{cfg: host.OnFreePorts(t.TempDir()), store: t.TempDir()}).clone(t)
	refused(t, os.CopyFS(filepath.Join(d.cfg.Data, audit.Folder), os.DirFS(filepath.Join(fixtureFolder(released), audit.Folder))), "")
	must(host.Restore(t.Context(), d.cfg, quiet, releasedBackup, false))
	refused(t, ledgerstore.RestoreQueues(t.Context(), d.js(), map[string]uint64{"hook": 50}), "")
	return d
}

func (d *deployment) restore(from string, acceptLoss bool) error {
	return second(host.Restore(d.t.Context(), d.cfg, quiet, from, acceptLoss))
}

func (d *deployment) ledger() jetstream.Stream {
	return must(d.js().Stream(d.t.Context(), ledgerstore.Stream))
}

func (d *deployment) commit(namespace, topic string, event *ledgerv1.Event) {
	d.probe(func(ctx context.Context, deps *service.Deps) {
		must(deps.Ledger.Record(ctx, namespace, topic, ledger.Entry{Events: []*ledgerv1.Event{event}}))
	})
}

func (d *deployment) revoke(id string) {
	d.commit(grant.DefaultNamespace, ledger.AuthorityTopic, &ledgerv1.Event{Body: &ledgerv1.Event_GrantRevoked{GrantRevoked: &ledgerv1.GrantRevoked{GrantId: id}}})
}

// archive brings the archive's copy of the ledger up to date.
func (d *deployment) archive() *archive.Archive {
	if d.cfg.Retention.Archive == "" {
		d.cfg.Retention.Archive = "file://" + d.t.TempDir()
	}
	ctx, stream := d.t.Context(), d.ledger()
	a := must(archive.Open(ctx, d.cfg.Retention.Archive))
	first, last := must(a.End(ctx))+1, stream.CachedInfo().State.LastSeq
	var messages []archive.Message
	for sequence := first; sequence <= last; sequence++ {
		if m := must(stream.GetMsg(ctx, sequence)); len(m.Data) > 0 {
			messages = append(messages, archive.Message{Sequence: sequence, Subject: m.Subject, Data: m.Data})
		}
	}
	refused(d.t, a.Append(ctx, first, last, messages), "")
	return a
}

// trim does what the trimmer would, at a chosen sequence.
func (d *deployment) trim(through uint64) {
	ctx := d.t.Context()
	must(host.PrepareTrimming(ctx, d.cfg, quiet))
	a := d.archive()
	var tree audit.Tree
	for m, err := range a.Messages(ctx, 0, through) {
		tree.Add(must(ledger.Decode(must(m, err).Subject, m.Sequence, "", m.Data)), nil)
	}
	trim := must(a.Index(ctx, must(a.Index(ctx, nil, through-2)), through)) // in two steps, so that one would give another index
	trim.Size = uint64(tree.Size)
	for _, peak := range tree.Peaks {
		trim.Peaks = append(trim.Peaks, peak[:])
	}
	d.commit(ledger.Root, ledger.TrimTopic, &ledgerv1.Event{Body: &ledgerv1.Event_LedgerTrimmed{LedgerTrimmed: trim}})
	refused(d.t, d.ledger().Purge(ctx, jetstream.WithPurgeSequence(through+1)), "")
}

// offline changes NATS's files while it is stopped.
func (d *deployment) offline(change func(streams string)) {
	d.nats.Stop()
	change(filepath.Join(d.store, "jetstream", "$G", "streams"))
	d.listen()
	d.cfg.NATS.URL = d.nats.ClientURL()
}

func (d *deployment) loseNATS() { d.offline(func(streams string) { remove(d.t, streams) }) }

// punch flips a bit of ledger message 30 in NATS's files.
func (d *deployment) punch() {
	data := must(d.ledger().GetMsg(d.t.Context(), 30)).Data
	d.offline(func(streams string) {
		rewrite(d.t, filepath.Join(streams, ledgerstore.Stream, "msgs", "1.blk"), func(block []byte) []byte {
			block[bytes.Index(block, data)+len(data)/2] ^= 1
			return block
		})
	})
}

func rewrite(t *testing.T, path string, change func([]byte) []byte) {
	refused(t, os.WriteFile(path, change(must(os.ReadFile(path))), 0o600), "")
}

func TestAHoleInTheLedgerIsFilledWithNoLoss(t *testing.T) {
	t.Parallel()
	for _, from := range []string{releasedBackup, ""} {
		d := deployReleased(t)
		if from == "" {
			d.archive()
		}
		d.revoke("after the copy")
		want := d.stored()
		d.punch()
		refused(t, d.restore(from, false), "")
		if !slices.Equal(d.stored(), want) {
			t.Errorf("from %q, it is not as it was", from)
		}
	}
}

func TestAcceptingALossKeepsWhatComesBeforeTheDamageAndNamesWhatIsUndone(t *testing.T) {
	t.Parallel()
	d := deployReleased(t)
	d.revoke("grt_mallory")
	d.punch()
	refused(t, d.restore("", false), "ledger message 30 is missing")
	restored := must(host.Restore(t.Context(), d.cfg, quiet, "", true))
	if restored.Commits != 30 || restored.Epoch != 2 || restored.Replaced == "" || !strings.Contains(restored.Undone, `default: GRANT_REVOKED "grt_mallory"`) {
		t.Errorf("restored %+v", restored)
	}
	d.revoke("it goes on")
}

func TestACutLedgerIsCured(t *testing.T) {
	t.Parallel()
	for _, from := range []string{releasedBackup, ""} {
		d := deployReleased(t)
		d.offline(func(streams string) {
			rewrite(t, filepath.Join(streams, ledgerstore.Stream, "msgs", "1.blk"), func(block []byte) []byte { return block[:len(block)-100] })
		})
		refused(t, d.restore("", false), "behind its checkpoint")
		refused(t, d.restore(from, from == ""), "")
		d.offline(func(string) {})
		d.revoke("it goes on")
	}
}

func TestAStreamThatNATSCannotLoadIsCuredAndEndsNoToken(t *testing.T) {
	t.Parallel()
	for _, name := range []string{ledgerstore.Stream, payloadstore.Stream} {
		d := deployReleased(t)
		want := d.stored()
		d.offline(func(streams string) { refused(t, os.Truncate(filepath.Join(streams, name, "meta.sum"), 0), "") })
		refused(t, second(d.js().Stream(t.Context(), name)), "not found")
		refused(t, d.restore("", false), "")
		d.offline(func(string) {})
		if got := d.stored(); !slices.Equal(got[:len(got)-1], want[:len(want)-1]) {
			t.Errorf("%s is not as it was", name)
		}
	}
}

func TestAnOlderBackupGivesBackLostPayloadsButNoneThatWereErased(t *testing.T) {
	t.Parallel()
	d := deployReleased(t)
	payloads := must(d.js().Stream(t.Context(), payloadstore.Stream))
	lost := must(payloads.GetMsg(t.Context(), payloads.CachedInfo().State.FirstSeq))
	d.revoke("after the backup")
	refused(t, d.restore(releasedBackup, false), "behind its checkpoint")

	refused(t, payloads.DeleteMsg(t.Context(), lost.Sequence), "")
	if mended := must(host.Restore(t.Context(), d.cfg, quiet, releasedBackup, false)); mended.Chunks != 1 || mended.Commits != 77 || mended.Epoch != 1 {
		t.Errorf("mended %+v", mended)
	}
	refused(t, payloads.DeleteMsg(t.Context(), must(payloads.GetLastMsgForSubject(t.Context(), lost.Subject)).Sequence), "")
	erased := &ledgerv1.PayloadErased{Folder: strings.Split(lost.Subject, ".")[1]}
	d.commit(grant.DefaultNamespace, ledger.Topic(ledger.ToolKind, "any"), &ledgerv1.Event{Body: &ledgerv1.Event_PayloadErased{PayloadErased: erased}})
	refused(t, d.restore(releasedBackup, false), "behind its checkpoint")
}

func TestTheArchiveGoesOnAfterAnAcceptedLoss(t *testing.T) {
	t.Parallel()
	d := deployReleased(t)
	d.revoke("lost")
	d.archive()
	restored := must(host.Restore(t.Context(), d.cfg, quiet, releasedBackup, true))
	if last := must(d.archive().Last(t.Context(), d.ledger().CachedInfo().State.LastSeq)); !bytes.Contains(last.Data, []byte("loss_accepted")) {
		t.Errorf("the archive ends with %s", last.Data)
	}
	aside := must(archive.Open(t.Context(), d.cfg.Retention.Archive+"/"+restored.SetAside))
	if last := must(aside.Last(t.Context(), must(aside.End(t.Context())))); !bytes.Contains(last.Data, []byte("lost")) {
		t.Errorf("what was set aside ends with %s", last.Data)
	}
}

func TestAnotherGatewaysArchiveIsNeitherRestoredNorTouched(t *testing.T) {
	t.Parallel()
	other, g := deployReleased(t), start(t, nil)
	a := other.archive()
	end := must(a.End(t.Context()))
	refused(t, a.SaveQueues(t.Context(), map[string]uint64{"theirs": 1}), "")
	refused(t, g.Stop(), "")
	refused(t, second(g.restore(other.cfg.Retention.Archive, true)), "another gateway")
	refused(t, second(g.restore("file://"+t.TempDir(), true)), "there is no archive")
	g.Config.Retention = other.cfg.Retention
	if restored := must(g.restore("", true)); restored.Commits > 5 || must(a.End(t.Context())) != end {
		t.Errorf("restored %+v, or the archive changed", restored)
	}
	if must(filepath.Glob(filepath.Join(g.store(), "jetstream", "*", "streams", "*", "obs", "queue_*"))) != nil {
		t.Error("it took the other's queue")
	}
}

func TestABackupOfATrimmedLedgerNeedsItsArchive(t *testing.T) {
	t.Parallel()
	d := deployReleased(t)
	d.trim(40)
	want, path, address := d.stored(), filepath.Join(t.TempDir(), "remit.backup"), d.cfg.Retention.Archive
	d.cfg.Retention.Archive = ""
	if saved := must(host.Backup(t.Context(), d.cfg, quiet, path, false)); saved.Trimmed != 40 || saved.Commits != 77 {
		t.Errorf("saved %+v", saved)
	}
	refused(t, d.restore("", true), "retention.archive")
	d.loseNATS()
	refused(t, d.restore(path, true), "retention.archive")
	d.cfg.Retention.Archive = "file://" + t.TempDir()
	refused(t, d.restore(path, true), "does not hold this ledger")
	d.cfg.Retention.Archive = address
	refused(t, d.restore(path, false), "")
	if !slices.Equal(d.stored(), want) {
		t.Error("it is not as it was")
	}
}

func TestADamagedIndexIsMadeAgain(t *testing.T) {
	t.Parallel()
	d := deployReleased(t)
	d.trim(40)
	for _, path := range must(filepath.Glob(filepath.Join(strings.TrimPrefix(d.cfg.Retention.Archive, "file://"), "index", "*"))) {
		rewrite(t, path, func(data []byte) []byte { return data[1:] })
	}
	refused(t, d.restore("", false), "")
	d.probe(func(ctx context.Context, deps *service.Deps) {
		for commit, err := range deps.Ledger.Read(ctx, ledger.Root, ledger.AuthorityTopic, 0) {
			if must(commit, err).Sequence == 1 {
				return
			}
		}
		t.Error("the first commit is not found")
	})
}
