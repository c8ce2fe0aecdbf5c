package backup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nats.go/micro"

	"github.com/remit/remit/internal/authz/keyring"
	"github.com/remit/remit/internal/base/durable"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/internal/store/audit"
	"github.com/remit/remit/internal/store/ledgerstore"
	"github.com/remit/remit/internal/store/payloadstore"
)

// ErrLoss means that a restore would lose commits, or might.
var ErrLoss = errors.New("a revocation may be lost")

// Restore puts a backup in place of what NATS holds or, with no path, keeps
// that. With acceptLoss it then starts a new epoch. If it is interrupted, no
// service starts until it has been run again.
func (g Gateway) Restore(ctx context.Context, path string, acceptLoss bool) (summary Summary, err error) {
	if path == "" && !acceptLoss {
		return Summary{}, ErrLoss
	}
	js, err := jetstream.New(g.NATS)
	if err != nil {
		return Summary{}, err
	}
	if err := g.checkStopped(ctx); err != nil {
		return Summary{}, err
	}
	if path != "" {
		summary, err = g.replace(ctx, js, &file{path: path}, acceptLoss)
	} else {
		err = g.create(ctx, js, g.Replicas)
	}
	if err == nil && acceptLoss {
		var now audit.Checkpoint
		now, err = g.startEpoch(ctx)
		summary.Commits, summary.Epoch = now.Size, now.Epoch
	}
	if err != nil {
		return Summary{}, err
	}
	stream, err := js.Stream(ctx, ledgerstore.Stream)
	if err != nil {
		return Summary{}, err
	}
	config := stream.CachedInfo().Config
	delete(config.Metadata, ledgerstore.RestoringKey)
	_, err = js.UpdateStream(ctx, config)
	return summary, err
}

func (g Gateway) checkStopped(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, ackTimeout)
	defer cancel()
	for _, name := range []string{mesh.Authority, mesh.Bidding, mesh.Execution, mesh.Verification, mesh.Monitoring} {
		subject, err := micro.ControlSubject(micro.PingVerb, mesh.MicroName(name), "")
		if err == nil {
			_, err = g.NATS.RequestWithContext(ctx, subject, nil)
		}
		if err == nil {
			return fmt.Errorf("%s is running: stop the services first", name)
		}
		if !errors.Is(err, nats.ErrNoResponders) {
			return fmt.Errorf("ask whether %s is running: %w", name, err)
		}
	}
	return nil
}

// replace changes nothing until the whole backup has been read and judged.
func (g Gateway) replace(ctx context.Context, js jetstream.JetStream, backup *file, acceptLoss bool) (Summary, error) {
	held, err := audit.Newest(g.Data)
	if err != nil {
		return Summary{}, err
	}
	present := newSurvey(audit.Checkpoint{})
	var damage error
	if err := readStream(ctx, js, ledgerstore.Stream, func(m message) error { damage = present.take(m); return damage }); err != nil && damage == nil {
		return Summary{}, err
	}
	offered := newSurvey(held, present.checkpoint())
	if err := backup.read(offered.take); err != nil {
		return Summary{}, err
	}
	lacks, covered := offered.checkpointers[0].Lacks(), damage == nil && offered.checkpointers[1].Passed()
	switch {
	case acceptLoss:
	case lacks != "":
		return Summary{}, fmt.Errorf("the backup %s, so %w", lacks, ErrLoss)
	case !covered:
		return Summary{}, fmt.Errorf("the ledger in NATS holds what the backup does not, so %w", ErrLoss)
	case held.Size == 0:
		return Summary{}, fmt.Errorf("no checkpoint in %s shows that the backup is up to date, so %w", filepath.Join(g.Data, audit.Folder), ErrLoss)
	}
	if err := g.placeKeys(backup, offered.operator); err != nil {
		return Summary{}, err
	}

	summary := Summary{Commits: offered.checkpoint().Size, Epoch: offered.checkpoint().Epoch, Chunks: offered.chunks}
	if !covered {
		summary.Replaced = filepath.Join(g.Data, "replaced-"+time.Now().UTC().Format("20060102-150405.000")+".backup")
		// The checkpoint keeps the loss known, and its epoch taken, through a crash below.
		if err := errors.Join(write(summary.Replaced, header{}, stored(ctx, js)), audit.Save(g.Data, present.checkpoint(), nil)); err != nil {
			return Summary{}, fmt.Errorf("save the ledger that is to be replaced: %w", err)
		}
	}
	replicas := g.Replicas
	for _, name := range []string{ledgerstore.Stream, payloadstore.Stream} {
		stream, err := js.Stream(ctx, name)
		if err == nil {
			replicas, err = max(replicas, stream.CachedInfo().Config.Replicas), js.DeleteStream(ctx, name)
		}
		if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
			return Summary{}, fmt.Errorf("remove %s: %w", name, err)
		}
	}
	if err := g.create(ctx, js, replicas); err != nil {
		return Summary{}, err
	}
	if err := load(ctx, js, backup.read); err != nil {
		return summary, err
	}
	return summary, ledgerstore.RestoreQueues(ctx, js, backup.Queues)
}

// placeKeys takes keys from the backup only where the folder has none.
func (g Gateway) placeKeys(backup *file, operator string) error {
	if err := os.MkdirAll(g.Data, 0o700); err != nil {
		return fmt.Errorf("create the data folder: %w", err)
	}
	path := filepath.Join(g.Data, keyring.FileName)
	if _, err := os.Stat(path); err != nil && backup.Keys[keyring.FileName] == nil {
		return fmt.Errorf("the backup was made without keys: first put the gateway's %s and %s in %s", keyring.FileName, audit.KeyFile, g.Data)
	}
	if ring, err := keyring.Load(g.Data); err == nil && operator != "" && ring.OperatorGrant() != operator {
		return fmt.Errorf("the backup is of another gateway than the one whose keys are in %s", g.Data)
	}
	for _, name := range keyFiles() {
		if key := backup.Keys[name]; key != nil {
			if err := durable.Create(filepath.Join(g.Data, name), key); err != nil {
				return err
			}
		}
	}
	return nil
}

// create makes the streams that are missing. It marks the ledger as being restored, so that no service opens it yet.
func (g Gateway) create(ctx context.Context, js jetstream.JetStream, replicas int) error {
	if _, err := keyring.Load(g.Data); err != nil { // a mistyped folder must not cost anyone their token
		return err
	}
	_, err := js.Stream(ctx, payloadstore.Stream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		_, err = js.CreateStream(ctx, payloadstore.Config(replicas))
	}
	if err != nil {
		return err
	}
	if _, err = js.Stream(ctx, ledgerstore.Stream); errors.Is(err, jetstream.ErrStreamNotFound) {
		config := ledgerstore.Config(replicas, false)
		config.Metadata = map[string]string{ledgerstore.RestoringKey: "true"}
		_, err = js.CreateStream(ctx, config)
	}
	return err
}
