// Package eraser erases runs' and direct calls' payloads, when their retention period is over or on request.
//
// Both take the same steps: PAYLOAD_DELETED is committed, the folder is overwritten, and PAYLOAD_ERASED is committed.
// A run's events go in the run, and calls' in one topic. If a replica stops between the steps, any other takes over.
package eraser

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/remit/remit/internal/base/backoff"
	"github.com/remit/remit/internal/base/ids"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/platform/service"
	"github.com/remit/remit/internal/store/erasure"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/store/payload"
	"github.com/remit/remit/services/execution/internal/run"
	"github.com/remit/remit/services/execution/internal/runner"
)

const (
	// tick is how often the loop looks for work. It asks NATS only if some may have fallen due.
	tick = 250 * time.Millisecond
	// takeOverAfter is how long the replica that recorded a deletion has to finish it.
	takeOverAfter = 5 * time.Second
	// atOnce bounds the runs that are being dealt with, so that a backlog leaves room for users.
	atOnce = 4
)

// callsTopic has the deletions of a namespace's direct calls. No tool can have its name.
var callsTopic = ledger.Topic(ledger.ToolKind, "remit_erased")

// Eraser serves requests, and needs Run as a loop.
type Eraser struct {
	*service.Deps
	runs *runner.Runner
	// waits reports whether a held call may yet be sent.
	waits func(approvalID string) bool

	// Only Run uses these.
	cursors map[time.Duration]*cursor
	// found has the folders that a cursor has passed, and when to look at each again.
	found map[payload.Retained]time.Time
}

// New makes an eraser.
func New(deps *service.Deps, runs *runner.Runner, waits func(approvalID string) bool) *Eraser {
	return &Eraser{Deps: deps, runs: runs, waits: waits, cursors: map[time.Duration]*cursor{}, found: map[payload.Retained]time.Time{}}
}

// Run erases what falls due, and finishes what others have left, until ctx ends.
func (e *Eraser) Run(ctx context.Context) error {
	var pause backoff.Backoff
	for ctx.Err() == nil {
		more, err := e.sweep(ctx)
		if err = errors.Join(err, e.takeOver(ctx)); err != nil && ctx.Err() == nil {
			e.Log.WarnContext(ctx, "some payloads are not erased yet; trying again", "error", err)
			_ = pause.Wait(ctx)
			continue
		}
		if pause.Reset(); !more {
			_ = backoff.Sleep(ctx, tick)
		}
	}
	return nil
}

func (e *Eraser) takeOver(ctx context.Context) error {
	var left []erasure.Deletion
	for _, d := range e.Erasures.Deletions() {
		if time.Since(d.At) > takeOverAfter && len(left) < batch {
			left = append(left, d)
		}
	}
	return e.finish(ctx, left...)
}

// finish overwrites the folders of recorded deletions, and records that. It is safe to repeat.
func (e *Eraser) finish(ctx context.Context, deletions ...erasure.Deletion) error {
	var group errgroup.Group
	group.SetLimit(atOnce)
	calls := map[string][]string{}
	for _, d := range deletions {
		if isRun(d.ID) {
			group.Go(func() error { return e.finishRun(ctx, d) })
		} else {
			calls[d.Namespace] = append(calls[d.Namespace], d.Folder)
		}
	}
	for namespace, folders := range calls {
		group.Go(func() error { return e.finishCalls(ctx, namespace, folders) })
	}
	return group.Wait()
}

func (e *Eraser) finishRun(ctx context.Context, d erasure.Deletion) error {
	folders := d.Folder
	if r, ok := payload.ParseRetained(d.Folder); ok {
		folders = r.AllOfID()
	}
	if err := e.Payloads.Erase(ctx, folders); err != nil {
		return err
	}
	_, err := e.runs.Do(ctx, runner.Ref{Namespace: d.Namespace, ID: d.ID}, func(tx *run.Tx) error {
		tx.Erased()
		return nil
	})
	return err
}

func (e *Eraser) finishCalls(ctx context.Context, namespace string, folders []string) error {
	for _, folder := range folders {
		if err := e.Payloads.Erase(ctx, folder); err != nil {
			return err
		}
	}
	_, err := e.Ledger.Write(ctx, namespace, callsTopic, func() (entry ledger.Entry, _ error) {
		for _, folder := range folders {
			if e.Erasures.Deleting(folder) {
				erased := &ledgerv1.Event_PayloadErased{PayloadErased: &ledgerv1.PayloadErased{Folder: folder}}
				entry.Events = append(entry.Events, &ledgerv1.Event{Actor: e.Actor(""), Body: erased})
			}
		}
		return entry, nil
	})
	return err
}

func deleted(by *ledgerv1.Actor, cause string, d erasure.Deletion) *ledgerv1.Event {
	body := &ledgerv1.PayloadDeleted{Folder: d.Folder, Id: d.ID}
	return &ledgerv1.Event{Actor: by, Cause: cause, Body: &ledgerv1.Event_PayloadDeleted{PayloadDeleted: body}}
}

func isRun(id string) bool { return ids.Is("run", id) }
