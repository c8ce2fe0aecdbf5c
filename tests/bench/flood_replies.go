package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/store/ledgerstore"
	"github.com/remit/remit/pkg/client"
	"github.com/remit/remit/pkg/remitv1"
)

const channelMessages = 10

func init() {
	floodings["readers"] = flooding{pour: channelReaders}
	floodings["artifacts"] = flooding{servers: ownServer("dump"), pour: artifactReaders}
}

func channelReaders(ctx context.Context, f *flooder) error {
	if _, err := f.client.CreateChannel(ctx, &remitv1.CreateChannelRequest{Name: "scans"}); err != nil {
		return err
	}
	message := &remitv1.Json{Text: `"` + strings.Repeat("x", 4e6) + `"`}
	for range channelMessages {
		if _, err := f.client.Publish(ctx, &remitv1.PublishRequest{Name: "scans", Payload: message}); err != nil {
			return err
		}
	}
	return f.together(ctx, f.scaled(50), 4, func(ctx context.Context, c *client.Client, _ string) error {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		stream, err := c.StreamChannel(ctx, &remitv1.StreamChannelRequest{Name: "scans"})
		for i := 0; i < channelMessages && err == nil; i++ {
			var read *remitv1.ChannelMessage
			if read, err = stream.Recv(); err == nil && read.Payload.GetText() != message.Text {
				err = fmt.Errorf("message %d has changed", i)
			}
		}
		return err
	})
}

// artifactReaders read a task's artifact of 4 MB, and then its run.
func artifactReaders(ctx context.Context, f *flooder) error {
	run, err := f.client.RunTaskAndWait(ctx, &remitv1.RunRequest{Task: &remitv1.TaskSpec{Id: "dump", ExecutionModel: "tool", Tool: "dump"}})
	if err != nil {
		return err
	}
	return f.together(ctx, f.scaled(200), 4, func(ctx context.Context, c *client.Client, _ string) error {
		_, err := c.GetArtifact(ctx, &remitv1.GetArtifactRequest{Id: run.RunId + ".dump"})
		if err == nil {
			_, err = c.GetRun(ctx, &remitv1.GetRunRequest{Id: run.RunId})
		}
		return err
	})
}

// ledgerBytes is the size of the flooding team's commits about authority.
func (f *flooder) ledgerBytes() (size int, err error) {
	nc, err := f.dial()
	if err != nil {
		return 0, err
	}
	js, err := jetstream.New(nc)
	if err != nil {
		return 0, err
	}
	stream, err := js.Stream(f.ctx, ledgerstore.Stream)
	for next := uint64(1); err == nil; {
		var commit *jetstream.RawStreamMsg
		if commit, err = stream.GetMsg(f.ctx, next, jetstream.WithGetMsgSubject(ledger.Subject(floodNamespace, ledger.AuthorityTopic))); err == nil {
			size, next = size+len(commit.Data), commit.Sequence+1
		}
	}
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return size, nil
	}
	return 0, err
}
