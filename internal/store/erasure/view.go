// Package erasure knows, from the ledger, which payloads readers must refuse and which are still to be overwritten.
//
//   - It keeps nothing of what is retained: only the runs in progress, the deletions under way, and the ids erased on request.
//   - A process reads every commit through Hide, and every retained payload through Due, so no reader has to remember to ask.
//
// Execution's package eraser does the erasing.
package erasure

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/store/payload"
)

// The causes of a deletion. They are public, and stored.
const (
	CauseRetention = "retention"
	CauseRequested = "requested"
)

// Deletion has been recorded, and its folder may not have been overwritten yet.
type Deletion struct {
	Namespace, ID, Folder string
	At                    time.Time
}

// View is a ledger summary. It is safe for concurrent use.
type View struct {
	mu    sync.RWMutex
	state State
}

// State is what a snapshot holds of a View.
type State struct {
	// Requested has the ids that were erased on request, and Running those of the retained runs in progress.
	Requested, Running map[string]bool
	// Deletions are by folder.
	Deletions map[string]Deletion
	// Periods are all that any payload has been retained for.
	Periods map[time.Duration]bool
	// Recorded has, by namespace, the sequence of the last commit that deleted or erased a call's payloads.
	Recorded map[string]uint64
}

// NewView makes an empty view.
func NewView() *View {
	return &View{state: State{
		Requested: map[string]bool{}, Running: map[string]bool{}, Deletions: map[string]Deletion{},
		Periods: map[time.Duration]bool{}, Recorded: map[string]uint64{},
	}}
}

// Save is for a snapshot.
func (v *View) Save() State { return v.state }

// Restore undoes Save. It copies, since gob leaves an empty map out.
func (v *View) Restore(saved State) {
	v.mu.Lock()
	defer v.mu.Unlock()
	maps.Copy(v.state.Requested, saved.Requested)
	maps.Copy(v.state.Running, saved.Running)
	maps.Copy(v.state.Deletions, saved.Deletions)
	maps.Copy(v.state.Periods, saved.Periods)
	maps.Copy(v.state.Recorded, saved.Recorded)
}

// Apply folds in the next commit.
func (v *View) Apply(commit *ledger.Commit) {
	v.mu.Lock()
	defer v.mu.Unlock()
	run, inRun := commit.Run()
	for i, e := range commit.Events {
		if !inRun && len(v.state.Requested) > 0 {
			v.noteLate(commit, i)
		}
		first := cmp.Or(e.GetRunStarted().GetInput(), e.GetToolCalled().GetArguments(), e.GetCallHeld().GetArguments(), e.Note)
		if r, ok := payload.ParseRetained(first.GetFolder()); ok {
			v.state.Periods[r.Period] = true
		}
		switch deleted, erased := e.GetPayloadDeleted(), e.GetPayloadErased(); {
		case e.GetRunStarted().GetInput().GetRetained():
			v.state.Running[run] = true
			continue
		case ledger.EndsRun(e):
			delete(v.state.Running, run)
			continue
		case deleted.GetId() != "":
			if e.Cause == CauseRequested {
				v.state.Requested[deleted.Id] = true
			}
			if deleted.Folder != "" {
				v.state.Deletions[deleted.Folder] = Deletion{commit.Namespace, deleted.Id, deleted.Folder, commit.Time.AsTime()}
			}
		case v.state.Deletions[erased.GetFolder()].ID != "":
			delete(v.state.Deletions, erased.Folder)
		default:
			continue
		}
		if !inRun {
			v.state.Recorded[commit.Namespace] = commit.Sequence
		}
	}
}

// noteLate owes an overwrite to each payload that a call stored just as it was erased. The call's
// folder may have been overwritten by then, with that not yet recorded, so each is a deletion of its own.
func (v *View) noteLate(commit *ledger.Commit, i int) {
	id, at := commit.Owner(i), commit.Time.AsTime()
	if !v.state.Requested[id] {
		return
	}
	for _, ref := range ledger.OwnPayloads(commit.Events[i]) {
		// One that was sealed after the deletion has a salt and no retention, and is never stored.
		if _, retained := payload.ParseRetained(ref.Folder); retained || !payload.Inline(ref) && !payload.Salted(ref) {
			v.state.Deletions[payload.Alone(ref)] = Deletion{commit.Namespace, id, payload.Alone(ref), at}
		}
	}
}

// Requested reports whether a run, a direct call or a held call has been erased on request.
func (v *View) Requested(id string) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.state.Requested[id]
}

// Running reports whether a retained run is in progress.
func (v *View) Running(id string) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.state.Running[id]
}

// Deleting reports whether a folder's deletion has been recorded, and its erasure has not.
func (v *View) Deleting(folder string) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	_, ok := v.state.Deletions[folder]
	return ok
}

// Deletions lists those that are under way, in no order.
func (v *View) Deletions() []Deletion {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return slices.Collect(maps.Values(v.state.Deletions))
}

// Periods lists those that payloads have been retained for, in no order.
func (v *View) Periods() []time.Duration {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return slices.Collect(maps.Keys(v.state.Periods))
}

// Recorded gives a number that changes whenever a deletion or an erasure is recorded for a namespace's calls.
func (v *View) Recorded(namespace string) uint64 {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.state.Recorded[namespace]
}
