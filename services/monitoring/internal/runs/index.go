// Package runs is the view that lists runs. It lives on disk: memory holds only
// where to write each live run's end, and the spans that have live runs.
package runs

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/remit/remit/internal/platform/snapshot"
	"github.com/remit/remit/internal/store/ledger"
)

// A row is one run's numbers, in the order that runs started. The last three are written when it ends.
const (
	namesAt = 8 * iota
	namesEndAt
	versionAt
	startedAt
	deadlineAt
	stateAt
	endedAt
	explainedAt
	rowBytes
)

// Index may be read while its view is fed.
type Index struct {
	rows *snapshot.File
	// names holds each run's id, namespace, flow, submitter and owners, each ending in NUL.
	names *snapshot.File
	spans [levels]*snapshot.File

	mu    sync.Mutex
	saved Saved
}

// Saved is what a snapshot holds of the index, beside its files.
type Saved struct {
	Live map[string]live // by topic
	Open map[spanID]span
}

type live struct {
	Position int64
	Flow     string
}

// NewIndex makes an empty index, as one of a store's summaries.
func NewIndex(store *snapshot.Store) (_ *Index, err error) {
	again := func(other *snapshot.Store) error { _, err := NewIndex(other); return err }
	file := func(name string) *snapshot.File {
		f, failure := store.File(name, again)
		err = cmp.Or(err, failure)
		return f
	}
	x := &Index{rows: file("run-slots"), names: file("run-names"), saved: Saved{map[string]live{}, map[spanID]span{}}}
	for level := range x.spans {
		x.spans[level] = file(fmt.Sprint("run-spans-", level))
	}
	if err != nil {
		return nil, fmt.Errorf("make the index of runs: %w", err)
	}
	snapshot.Keep(store, "runs", x)
	return x, nil
}

// Save is for a snapshot.
func (x *Index) Save() Saved { return x.saved }

// Restore undoes Save.
func (x *Index) Restore(saved Saved) {
	maps.Copy(x.saved.Live, saved.Live)
	maps.Copy(x.saved.Open, saved.Open)
}

func (x *Index) count() int64 { return x.rows.Size() / rowBytes }

// Apply is the index's ledger view.
func (x *Index) Apply(commit *ledger.Commit) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if run, ok := Started(commit); ok {
		var names []byte
		for _, name := range append([]string{run.ID, run.Namespace, run.Flow, run.Submitter}, run.Owners...) {
			names = append(append(names, strings.ReplaceAll(name, "\x00", "\uFFFD")...), 0)
		}
		from := x.names.Append(names)
		x.saved.Live[commit.Topic] = live{x.count(), run.Flow}
		x.noteStart(x.count(), run)
		x.rows.Append(pack(from, from+int64(len(names)), int64(run.version), run.started, run.deadline, 0, 0, 0))
	}
	end := slices.IndexFunc(commit.Events, ledger.EndsRun)
	if run, ok := x.saved.Live[commit.Topic]; ok && end >= 0 {
		event, explained := commit.Events[end], int64(0)
		if event.Note.GetSize() > 0 {
			explained = int64(commit.Sequence)
		}
		state := slices.Index(States(), strings.ToLower(strings.TrimPrefix(ledger.EventType(event), "RUN_")))
		x.rows.Patch(pack(int64(state), commit.Time.AsTime().UnixNano(), explained), run.Position*rowBytes+stateAt)
		x.noteEnd(run, commit.Namespace, States()[state])
		delete(x.saved.Live, commit.Topic)
	}
}

// Before gives the runs that started before a position, newest first, but for most of those that the filter does not want.
// Each overwrites the one before.
func (x *Index) Before(position int64, f Filter) iter.Seq2[*Run, error] {
	return func(yield func(*Run, error) bool) {
		run, states := &Run{}, States()
		for position = min(position, x.count()); ; {
			end, err := x.skip(position, f)
			if end == 0 && err == nil {
				return
			}
			first := (end - 1) / leafRuns * leafRuns
			var rows []byte
			var names string
			if position = first; err == nil {
				rows, names, err = x.read(first, end)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			base := number(rows, namesAt)
			for run.Position = end - 1; run.Position >= first; run.Position-- {
				row := rows[(run.Position-first)*rowBytes:]
				run.setNames(names[number(row, namesAt)-base : number(row, namesEndAt)-base])
				run.State, run.version = states[number(row, stateAt)], uint32(number(row, versionAt))
				run.ExplainedAt = uint64(number(row, explainedAt))
				run.started, run.deadline, run.ended = number(row, startedAt), number(row, deadlineAt), number(row, endedAt)
				if !yield(run, nil) {
					return
				}
			}
		}
	}
}

func (x *Index) read(first, end int64) (rows []byte, names string, err error) {
	rows = make([]byte, (end-first)*rowBytes)
	if _, err := x.rows.ReadAt(rows, first*rowBytes); err != nil {
		return nil, "", err
	}
	from, to := number(rows, namesAt), number(rows[len(rows)-rowBytes:], namesEndAt)
	text := make([]byte, to-from)
	_, err = x.names.ReadAt(text, from)
	return rows, string(text), err
}

func (r *Run) setNames(names string) {
	next := func() (name string) {
		name, names, _ = strings.Cut(names, "\x00")
		return name
	}
	r.ID, r.Namespace, r.Flow, r.Submitter, r.Owners = next(), next(), next(), next(), r.Owners[:0]
	for names != "" {
		r.Owners = append(r.Owners, next())
	}
}

func pack(numbers ...int64) (packed []byte) {
	for _, n := range numbers {
		packed = binary.LittleEndian.AppendUint64(packed, uint64(n))
	}
	return packed
}

func number(row []byte, field int) int64 { return int64(binary.LittleEndian.Uint64(row[field:])) }
