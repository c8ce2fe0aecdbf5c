package backup

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit/remit/internal/platform/snapshot"
	"github.com/remit/remit/internal/store/ledgerstore"
	"github.com/remit/remit/internal/store/payloadstore"
)

// The values of ledgerstore.RestoringKey say what an interrupted restore may have left unfinished.
const markProbe, markLedger, markBoth = "probe", "ledger", "true"

func marked(config jetstream.StreamConfig, mark string) jetstream.StreamConfig {
	config.Metadata = map[string]string{ledgerstore.RestoringKey: mark}
	return config
}

// adopt gives a stream's settings, or nil if there is no such stream. NATS passes over one whose settings are damaged,
// but finds its messages again when one of that name is made, and an update then writes the settings.
func adopt(ctx context.Context, js jetstream.JetStream, config jetstream.StreamConfig) (*jetstream.StreamConfig, error) {
	stream, err := js.Stream(ctx, config.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		probe := marked(config, markProbe)
		probe.DenyPurge = false // which could not be undone
		stream, err = js.CreateStream(ctx, probe)
	}
	if err != nil {
		return nil, fmt.Errorf("look for %s: %w", config.Name, err)
	}
	switch found := stream.CachedInfo(); {
	case found.Config.Metadata[ledgerstore.RestoringKey] != markProbe:
		return &found.Config, nil
	case found.State.LastSeq == 0:
		return nil, remove(ctx, js, config.Name)
	case found.State.FirstSeq > 1:
		config.DenyPurge = false
	}
	if _, err = js.UpdateStream(ctx, config); err != nil {
		return nil, fmt.Errorf("write the settings of %s again: %w", config.Name, err)
	}
	return &config, nil
}

func remove(ctx context.Context, js jetstream.JetStream, name string) error {
	if err := js.DeleteStream(ctx, name); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return fmt.Errorf("remove %s: %w", name, err)
	}
	return nil
}

// createOthers makes the streams beside the ledger, where they are missing.
func createOthers(ctx context.Context, js jetstream.JetStream, replicas int) error {
	_, err := js.Stream(ctx, payloadstore.Stream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		_, err = js.CreateStream(ctx, payloadstore.Config(replicas))
	}
	if err != nil {
		return err
	}
	return snapshot.CreateStream(ctx, js, replicas)
}

// mark keeps every service from opening the ledger or, with "", lets them again.
func mark(ctx context.Context, js jetstream.JetStream, value string) error {
	stream, err := js.Stream(ctx, ledgerstore.Stream)
	if err != nil {
		return err
	}
	config := stream.CachedInfo().Config
	if delete(config.Metadata, ledgerstore.RestoringKey); value != "" {
		config = marked(config, value)
	}
	_, err = js.UpdateStream(ctx, config)
	return err
}
