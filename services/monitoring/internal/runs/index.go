// Package runs is the view that lists runs. It lives on disk: memory holds only
// where to write each live run's end.
package runs

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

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

// rowsAtOnce is how many runs one read of the disk fetches.
const rowsAtOnce = 512

// Index may be read while its view is fed.
type Index struct {
	rows *snapshot.File
	// names holds each run's id, namespace, flow, submitter and owners, each ending in NUL.
	names *snapshot.File
	live  map[string]int64 // a row's offset, by topic
}

// NewIndex makes an empty index, as one of a store's summaries.
func NewIndex(store *snapshot.Store) (*Index, error) {
	again := func(other *snapshot.Store) error { _, err := NewIndex(other); return err }
	rows, rowsErr := store.File("run-slots", again)
	names, namesErr := store.File("run-names", again)
	if err := cmp.Or(rowsErr, namesErr); err != nil {
		return nil, fmt.Errorf("make the index of runs: %w", err)
	}
	x := &Index{rows: rows, names: names, live: map[string]int64{}}
	snapshot.Keep(store, "runs", x)
	return x, nil
}

// Save gives the live runs' rows, for a snapshot.
func (x *Index) Save() map[string]int64 { return x.live }

// Restore undoes Save.
func (x *Index) Restore(live map[string]int64) { maps.Copy(x.live, live) }

// Apply is the index's ledger view.
func (x *Index) Apply(commit *ledger.Commit) {
	if run, ok := Started(commit); ok {
		var names []byte
		for _, name := range append([]string{run.ID, run.Namespace, run.Flow, run.Submitter}, run.Owners...) {
			names = append(append(names, strings.ReplaceAll(name, "\x00", "\uFFFD")...), 0)
		}
		at := x.names.Append(names)
		x.live[commit.Topic] = x.rows.Append(pack(at, at+int64(len(names)), int64(run.version), run.started, run.deadline, 0, 0, 0))
	}
	end := slices.IndexFunc(commit.Events, ledger.EndsRun)
	if row, live := x.live[commit.Topic]; live && end >= 0 {
		event, explained := commit.Events[end], int64(0)
		if event.Note.GetSize() > 0 {
			explained = int64(commit.Sequence)
		}
		state := slices.Index(States(), strings.ToLower(strings.TrimPrefix(ledger.EventType(event), "RUN_")))
		x.rows.Patch(pack(int64(state), commit.Time.AsTime().UnixNano(), explained), row+stateAt)
		delete(x.live, commit.Topic)
	}
}

// Before gives the runs that started before a position, newest first. Each overwrites the one before.
func (x *Index) Before(position int64) iter.Seq2[*Run, error] {
	return func(yield func(*Run, error) bool) {
		run, states := &Run{}, States()
		for end := min(position, x.rows.Size()/rowBytes); end > 0; end -= rowsAtOnce {
			first := max(end-rowsAtOnce, 0)
			rows, names, err := x.read(first, end)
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

func number(row []byte, at int) int64 { return int64(binary.LittleEndian.Uint64(row[at:])) }
