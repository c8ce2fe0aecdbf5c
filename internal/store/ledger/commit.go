// Package ledger defines commits: their topics, their hash chain and their stored format.
// It does no I/O. Package ledgerstore keeps commits in JetStream.
package ledger

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/gen/ledgerv1"
)

const (
	// Root is the namespace of what belongs to the whole gateway. No user can name it.
	Root = "_root"
	// AuthorityTopic holds a namespace's entities, grants and channels.
	AuthorityTopic = "authority"
	// PolicyTopic holds the versions of a namespace's policy.
	PolicyTopic = "policy"
	// ConnectionsTopic holds the granting and ending of people's accounts at tool servers.
	ConnectionsTopic = "connections"
	// TrimTopic, in Root, holds the record of each trim. Its many tokens let many wildcards name it alone, which fences need.
	TrimTopic = "trim.x.x.x.x.x.x"
	// ToolKind and ChannelKind are the kinds of Topic for direct tool calls and for messages.
	ToolKind, ChannelKind = "tool", "channel"
	// AnyNamespace reads a topic wherever it is, and AnyTopic reads all of a namespace.
	AnyNamespace, AnyTopic = "*", ">"
	// AnyRunTopic reads all of a namespace's runs.
	AnyRunTopic = runPrefix + "*"

	runPrefix = "run."
)

// Commit is one stored transition. It is shared between views, and must not be changed.
type Commit struct {
	*ledgerv1.Commit
	// Sequence is its position in the whole ledger.
	Sequence uint64
	// Body is the encoding that the hash chain covers.
	Body        []byte
	Attachments []*ledgerv1.Attachment
	Traceparent string
}

// View is handed every commit, in order, on one goroutine. It must be quick and do no I/O.
type View func(*Commit)

// Head is the end of one subject's chain. The zero Head is an empty subject.
type Head struct {
	Sequence, Number uint64
	Hash             [sha256.Size]byte
}

// Head gives the end of the chain that this commit closes.
func (c *Commit) Head() Head { return Head{c.Sequence, c.Number, sha256.Sum256(c.Body)} }

// Size gives the bytes of its body and attachments.
func (c *Commit) Size() int {
	size := len(c.Body)
	for _, a := range c.Attachments {
		size += len(a.Data)
	}
	return size
}

// Run gives the id of the run it belongs to, or "" and false.
func (c *Commit) Run() (string, bool) {
	if id, ok := strings.CutPrefix(c.Topic, runPrefix); ok {
		return id, true
	}
	return "", false
}

// Inline gives the bytes of a payload that rides in this commit's message, or nil.
func (c *Commit) Inline(digest []byte) []byte {
	for _, a := range c.Attachments {
		if bytes.Equal(a.Digest, digest) {
			return a.Data
		}
	}
	return nil
}

// RunTopic holds one run.
func RunTopic(id string) string { return Topic("run", id) }

// IsRun reports whether a topic is a run's.
func IsRun(topic string) bool { return strings.HasPrefix(topic, runPrefix) }

// Topic holds one named thing, such as a flow. Any name is safe: NATS has no empty token, so "" is a lone %, which no other name gives.
func Topic(kind, name string) string { return kind + "." + cmp.Or(escape(name), "%") }

// ServiceActor names one of the gateway's services in an event. No entity can have such a name.
func ServiceActor(service, grantID string) *ledgerv1.Actor {
	return &ledgerv1.Actor{Name: "remit/" + service, GrantId: cmp.Or(grantID, "root")}
}

// EndsRun reports whether an event is its run's last transition. Only tool
// returns, reads and deletions are recorded after it.
func EndsRun(e *ledgerv1.Event) bool {
	return e.GetRunCompleted() != nil || e.GetRunFailed() != nil || e.GetRunCancelled() != nil
}

// Settles reports whether a commit leaves nothing to do in its run: it has ended, and any payloads that expire are erased.
func Settles(started *ledgerv1.RunStarted, commit *Commit) bool {
	return slices.ContainsFunc(commit.Events, func(e *ledgerv1.Event) bool {
		return e.GetPayloadErased() != nil || started.GetExpiresAt() == nil && EndsRun(e)
	})
}

// EndsTask reports whether an event finishes its task.
func EndsTask(e *ledgerv1.Event) bool {
	return e.GetTaskCompleted() != nil || e.GetTaskFailed() != nil || e.GetTaskSkipped() != nil || e.GetTaskCancelled() != nil
}

// Subject gives the NATS subject that stores a topic.
func Subject(namespace, topic string) string {
	if namespace != AnyNamespace {
		namespace = escape(namespace)
	}
	return "ledger." + namespace + "." + topic
}

// escape makes text one subject token.
func escape(text string) string {
	var token strings.Builder
	for _, b := range []byte(text) {
		if 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9' || b == '_' || b == '-' {
			token.WriteByte(b)
		} else {
			fmt.Fprintf(&token, "%%%02X", b)
		}
	}
	return token.String()
}

// Decode reads a stored message. A barrier's is empty, and gives nil.
func Decode(subject string, sequence uint64, traceparent string, data []byte) (*Commit, error) {
	if len(data) == 0 {
		return nil, nil
	}
	record := &ledgerv1.Record{}
	if err := proto.Unmarshal(data, record); err != nil {
		return nil, fmt.Errorf("ledger message %d is damaged: %w", sequence, err)
	}
	commit, err := ParseBody(record.Body)
	if err == nil {
		err = commit.checkSubject(subject)
	}
	if err != nil {
		return nil, fmt.Errorf("ledger message %d %w", sequence, err)
	}
	commit.Sequence, commit.Attachments, commit.Traceparent = sequence, record.Attachments, traceparent
	if err := commit.checkAttachments(); err != nil {
		return nil, err
	}
	return commit, nil
}

// ErrNewerFormat means that a commit is in a format that this build does not know.
var ErrNewerFormat = errors.New("upgrade remit")

// ParseBody reads the hashed part of a message. Its error reads on from the commit's name.
func ParseBody(body []byte) (*Commit, error) {
	commit := &ledgerv1.Commit{}
	if err := proto.Unmarshal(body, commit); err != nil {
		return nil, fmt.Errorf("is damaged: %w", err)
	}
	if commit.Version < 1 || commit.Version > Version {
		return nil, fmt.Errorf("has format version %d, and this build reads up to %d: %w", commit.Version, Version, ErrNewerFormat)
	}
	return &Commit{Commit: commit, Body: body}, nil
}
