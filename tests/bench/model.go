package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/store/ledgerstore"
	"github.com/remit/remit/pkg/remitv1"
)

// model is a real run, from which a history is copied.
type model struct {
	run     *remitv1.Run
	input   string
	commits []*ledger.Commit
	// ids are those that no two runs share, and seconds those of its times and deadlines, latest first.
	ids     []string
	seconds []int64
}

// makeModel does one run, and reads its commits.
func (g *gateway) makeModel() (*model, error) {
	w, err := g.workload(market{agents: 1, concurrency: 1})
	if err != nil {
		return nil, err
	}
	run, err := complete(g.ctx, w.submitters[0], w.request)
	if err != nil {
		return nil, err
	}
	nc, err := g.dial()
	if err != nil {
		return nil, err
	}
	l, err := ledgerstore.Open(g.ctx, nc, slog.Default())
	if err != nil {
		return nil, err
	}
	m := &model{run: run, input: w.request.Input.Text, ids: []string{run.RunId}}
	for commit, err := range l.Read(g.ctx, run.Namespace, ledger.RunTopic(run.RunId), 0) {
		if err != nil {
			return nil, err
		}
		m.commits, m.ids = append(m.commits, commit), append(m.ids, commit.Id)
		_ = protorange.Range(commit.ProtoReflect(), m.note) // which gives no error
	}
	slices.Sort(m.seconds)
	m.seconds = slices.Compact(m.seconds)
	slices.Reverse(m.seconds)
	return m, nil
}

func (m *model) note(path protopath.Values) error {
	if part, ok := path.Index(-1).Value.Interface().(protoreflect.Message); ok {
		switch part := part.Interface().(type) {
		case *ledgerv1.EnvelopeIssued:
			m.ids = slices.AppendSeq(append(m.ids, part.EnvelopeId), maps.Values(part.Rdids))
		case *timestamppb.Timestamp:
			m.seconds = append(m.seconds, part.Seconds)
		}
	}
	return nil
}

// copy gives the nth copy's messages, dated now. Every change keeps its length, so nothing is encoded again.
func (m *model) copy(n int) (messages [][]byte) {
	var previous [sha256.Size]byte
	mark, later := renamed("", n), int64(time.Since(m.commits[0].Time.AsTime()).Seconds())
	for _, commit := range m.commits {
		body := bytes.Clone(commit.Body)
		for _, id := range m.ids {
			overwrite(body, []byte(id), []byte(mark))
		}
		for _, s := range m.seconds { // latest first, so that none moves twice
			overwrite(body, secondsField(s), secondsField(s+later))
		}
		if commit.Previous != nil {
			overwrite(body, commit.Previous, previous[:])
		}
		previous = sha256.Sum256(body)
		data, _ := proto.Marshal(&ledgerv1.Record{Body: body, Attachments: commit.Attachments}) // bytes always encode
		messages = append(messages, data)
	}
	return messages
}

// overwrite gives each occurrence of old a new end.
func overwrite(body, old, end []byte) {
	for at := bytes.Index(body, old); at >= 0; at = bytes.Index(body, old) {
		copy(body[at+len(old)-len(end):], end)
		body = body[at+len(old):]
	}
}

// secondsField is how an encoded timestamp begins.
func secondsField(seconds int64) []byte { return binary.AppendUvarint([]byte{1 << 3}, uint64(seconds)) }

// renamed ends an id with a mark of n, scattered as real ids are.
func renamed(id string, n int) string {
	mark := base32.StdEncoding.EncodeToString(binary.LittleEndian.AppendUint64(nil, uint64(n)*0x9E3779B97F4A7C15))[:12]
	return id[:max(len(id)-len(mark), 0)] + strings.ToLower(mark)
}
