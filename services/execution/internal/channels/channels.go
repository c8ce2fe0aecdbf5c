// Package channels carries the messages of named channels.
//
//   - Publishing and reading are separate permissions, each with its own RDID.
//   - A message is in the ledger before anyone reads it, and readers read it from there.
//   - A message carries its publisher's labels, and gives them to its readers.
//   - An expired message is refused by the clock. Its deletion is recorded, and then its bytes are erased.
package channels

import (
	"container/heap"
	"context"
	"maps"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/remit/remit/internal/authz/access"
	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/ids"
	"github.com/remit/remit/internal/base/limit"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/lang/codec"
	"github.com/remit/remit/internal/lang/label"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/internal/platform/service"
	"github.com/remit/remit/internal/platform/snapshot"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/store/payload"
	"github.com/remit/remit/pkg/remitv1"
)

const markEvery = 128

// Channels is one replica's view of the messages.
type Channels struct {
	deps   *service.Deps
	expiry *expiry

	mu    sync.Mutex
	tails map[address]*tail
	// marks holds the sequence of every markEvery-th commit of each channel, where a resumed stream can start.
	marks map[address][]uint64
	// sending is by message id.
	sending map[string]*shared
}

// address is a channel's subject in the ledger.
type address struct{ Namespace, Topic string }

// New makes an empty view, as one of the snapshot's summaries.
func New(deps *service.Deps) *Channels {
	c := &Channels{deps: deps, expiry: newExpiry(), tails: map[address]*tail{}, marks: map[address][]uint64{}, sending: map[string]*shared{}}
	snapshot.Keep(deps.Snapshot, "channels", c)
	return c
}

// Apply is the view.
func (c *Channels) Apply(commit *ledger.Commit) {
	if !strings.HasPrefix(commit.Topic, ledger.ChannelKind+".") {
		return
	}
	at := address{commit.Namespace, commit.Topic}
	c.expiry.apply(at, commit)
	c.mu.Lock()
	defer c.mu.Unlock()
	if commit.Number%markEvery == 0 {
		c.marks[at] = append(c.marks[at], commit.Sequence)
	}
	if t := c.tails[at]; t != nil {
		t.add(commit)
	}
}

// Saved is the view as a snapshot holds it. It names folders, and has none of their bytes.
type Saved struct {
	Marks    map[address][]uint64
	Expiring []expiringMessage
}

// Save is for a snapshot. Only Apply changes what it reads.
func (c *Channels) Save() Saved {
	saved := Saved{Marks: maps.Clone(c.marks)}
	for _, m := range c.expiry.queue {
		saved.Expiring = append(saved.Expiring, *m)
	}
	return saved
}

// Restore undoes Save.
func (c *Channels) Restore(saved Saved) {
	maps.Copy(c.marks, saved.Marks)
	for _, m := range saved.Expiring {
		c.expiry.byFolder[m.Folder] = &m
		heap.Push(&c.expiry.queue, &m)
	}
}

// Register adds ChannelService's methods for messages. Authority has the rest.
func (c *Channels) Register() {
	service.Handle(c.deps, remitv1.ChannelService_Publish_FullMethodName, mesh.Quick, c.publish)
	service.Stream(c.deps, remitv1.ChannelService_StreamChannel_FullMethodName, c.stream)
}

// locate finds a channel on which the caller may use a method.
func (c *Channels) locate(caller *grant.Grant, method, namespace, name string) (address, error) {
	namespace, err := access.Namespace(caller, namespace)
	if err != nil {
		return address{}, err
	}
	if !c.deps.Grants.HasChannel(namespace, name) {
		return address{}, fault.ErrNotFound
	}
	return address{namespace, ledger.Topic(ledger.ChannelKind, name)}, access.Decide(caller, method, access.Channel(name)).Err()
}

func (c *Channels) publish(ctx context.Context, caller *grant.Grant, request *remitv1.PublishRequest) (*remitv1.PublishResponse, error) {
	at, err := c.locate(caller, "Publish", request.Namespace, request.Name)
	if err != nil {
		return nil, err
	}
	id := ids.New("msg")
	blob, err := seal(id, request, time.Now())
	if err != nil {
		return nil, err
	}
	attachments, err := c.deps.Payloads.Save(ctx, blob)
	if err != nil {
		return nil, err
	}
	published := &ledgerv1.MessagePublished{MessageId: id, Payload: blob.Ref}
	event := &ledgerv1.Event{Actor: caller.Actor(), Body: &ledgerv1.Event_MessagePublished{MessagePublished: published}}
	event.Labels = c.deps.Labels.Of(caller, at.Namespace).Via(label.Channel(request.Name))
	entry := ledger.Entry{Events: []*ledgerv1.Event{event}, Attachments: attachments}
	// Not RecordIf: a namespace's guarded commits go one at a time, and messages would hold up its cancellations and verdicts.
	if _, err := c.deps.Ledger.Record(ctx, at.Namespace, at.Topic, entry); err != nil {
		return nil, err
	}
	return &remitv1.PublishResponse{MessageId: id, Digest: payload.Digest(blob.Ref.Digest)}, nil
}

// seal checks a message. Each has a folder of its own, so that it is erased by itself.
func seal(id string, request *remitv1.PublishRequest, now time.Time) (payload.Blob, error) {
	if request.Payload.GetText() == "" {
		return payload.Blob{}, fault.Invalid("payload", "is required")
	}
	data, err := codec.Canonical([]byte(request.Payload.Text))
	if fault.Reason(err) == fault.ReasonInvalid {
		err = fault.Invalid("payload", "%s", err)
	}
	if err != nil {
		return payload.Blob{}, err
	}
	life, err := limit.Seconds("expire_secs", request.ExpireSecs)
	if request.ExpireSecs > 0 {
		return payload.Seal(expiringGroup+"."+id, data, timestamppb.New(now.Add(life))), err
	}
	return payload.Seal(id, data, nil), err
}
