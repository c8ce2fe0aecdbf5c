package backup

import (
	"context"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit/remit/internal/platform/natsd"
	"github.com/remit/remit/internal/store/ledgerstore"
)

// stalling gives a stream whose first consumer delivers one message and then nothing, as when its node has gone.
type stalling struct{ jetstream.JetStream }

func (s stalling) Stream(ctx context.Context, name string) (jetstream.Stream, error) {
	stream, err := s.JetStream.Stream(ctx, name)
	return &stallingStream{stream, []string{"ledger.first"}}, err
}

type stallingStream struct {
	jetstream.Stream
	only []string
}

func (s *stallingStream) OrderedConsumer(ctx context.Context, config jetstream.OrderedConsumerConfig) (jetstream.Consumer, error) {
	config.FilterSubjects, s.only = s.only, nil
	return s.Stream.OrderedConsumer(ctx, config)
}

func TestReadingOutlastsAConsumerThatGoesQuiet(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	server, err := natsd.Start(natsd.Options(t.TempDir()))
	check(err)
	defer server.Stop()
	nc, err := server.Dial("test")
	check(err)
	defer nc.Close()
	js, err := jetstream.New(nc)
	check(err)
	_, err = js.CreateStream(ctx, ledgerstore.Config(1, false))
	check(err)
	for _, subject := range []string{"ledger.first", "ledger.second", "ledger.third"} {
		_, err := js.Publish(ctx, subject, nil)
		check(err)
	}
	read := ""
	check(readStream(ctx, stalling{js}, ledgerstore.Stream, 0, func(m message) error { read += m.Subject + " "; return nil }))
	if read != "ledger.first ledger.second ledger.third " {
		t.Errorf("read %s", read)
	}
}
