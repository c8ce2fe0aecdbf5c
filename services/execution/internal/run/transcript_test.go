package run_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/lang/label"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/services/execution/internal/run"
	"github.com/remit/remit/services/execution/internal/toolcall"
)

var rewrite = flag.Bool("rewrite", false, "rewrite the transcripts with what the state machine does")

// A transcript is a text file of commands to the state machine, each followed by what came of it.
//
//	# A comment.
//	> a command, from those in commands_test.go
//	| YAML that belongs to the command
//	    an event, an effect or a refusal, which -rewrite writes
func TestTranscripts(t *testing.T) {
	files := must(filepath.Glob("testdata/*.txt"))
	if len(files) == 0 {
		t.Fatal("there are no transcripts")
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txt"), func(t *testing.T) {
			want := strings.ReplaceAll(string(must(os.ReadFile(file))), "\r\n", "\n")
			got := replay(t, want)
			if *rewrite {
				must(0, os.WriteFile(file, []byte(got), 0o644))
				return
			}
			gotLines, wantLines := strings.Split(got+"(end)", "\n"), strings.Split(want+"(end)", "\n")
			for i := range min(len(gotLines), len(wantLines)) {
				if gotLines[i] != wantLines[i] {
					t.Fatalf("%s:%d:\n got: %s\nwant: %s\nIf that is right, run with -rewrite, and read the diff.", file, i+1, gotLines[i], wantLines[i])
				}
			}
		})
	}
}

// transcript is a solo run that writes down what it does.
type transcript struct {
	*solo
	out   strings.Builder
	calls map[string]toolcall.Call
	// digests has each submitted artifact's, by its text.
	digests map[string]string
}

func replay(t *testing.T, text string) string {
	tr := &transcript{solo: &solo{T: t}, calls: map[string]toolcall.Call{}, digests: map[string]string{}}
	var command, yaml string
	for line := range strings.Lines(text + "\n") {
		if more, ok := strings.CutPrefix(line, "| "); ok {
			yaml += more
		} else if command != "" {
			tr.execute(command, yaml)
			command, yaml = "", ""
		}
		if next, ok := strings.CutPrefix(line, "> "); ok {
			command = strings.TrimSpace(next)
		}
		if !strings.HasPrefix(line, " ") {
			tr.out.WriteString(line)
		}
	}
	return strings.TrimSuffix(tr.out.String(), "\n")
}

func (tr *transcript) printf(format string, args ...any) {
	fmt.Fprintf(&tr.out, "    "+format+"\n", args...)
}

// do is solo's, but writes down a refusal.
func (tr *transcript) do(decide func(*run.Tx) error) {
	if err := tr.try(decide); err != nil {
		tr.printf("refused, %s: %v", fault.Reason(err), err)
	}
}

// printDecision begins each commit with its time, so that it shows which events are stored together.
func (tr *transcript) printDecision(decision run.Decision) {
	at := tr.clock(tr.world.Now)
	for _, event := range decision.Events {
		tr.printf("%-7s %s", at, tr.describe(event))
		at = ""
	}
	if decision.Guarded {
		tr.printf("%-7s guarded against revocation", at)
	}
	for _, e := range decision.Effects {
		kind := map[run.EffectKind]string{run.Work: "work on", run.Screen: "screen", run.AskModel: "ask the model about", run.Erase: "erase"}[e.Kind]
		tr.printf("%-7s effect: %s", at, words(kind, attemptOf(e.Task, e.Attempt), e.Envelope))
	}
}

func (tr *transcript) clock(at time.Time) string { return at.Sub(beginning).String() }

func (tr *transcript) describe(e *ledgerv1.Event) string {
	by := e.Actor.Name
	if by == "remit/execution" {
		by = ""
	}
	return words(ledger.EventType(e), attemptOf(e.Task, e.Attempt), tr.detail(e), labelled("by ", by), labelled("cause=", e.Cause),
		labelled("labels=", strings.Join(label.Set(e.Labels).Names(), ",")), labelled("| ", reasonOf(tr.text(e.Note))))
}

func (tr *transcript) detail(e *ledgerv1.Event) string {
	switch body := e.Body.(type) {
	case *ledgerv1.Event_TaskPosted:
		if !body.TaskPosted.Hosted {
			return labelled("avoiding ", strings.Join(body.TaskPosted.Avoid, ","))
		}
	case *ledgerv1.Event_EnvelopeIssued:
		issued := body.EnvelopeIssued
		parent := strings.TrimPrefix(issued.ParentId, tr.ID)
		return words(issued.EnvelopeId, labelled("under ", parent), labelled("with ", strings.Join(issued.Tools, ",")),
			"until "+tr.clock(issued.ExpiresAt.AsTime()))
	case *ledgerv1.Event_EnvelopeRetired:
		return body.EnvelopeRetired.EnvelopeId
	case *ledgerv1.Event_ToolCalled:
		var accounts []string
		for _, charge := range body.ToolCalled.Charges {
			accounts = append(accounts, charge.Account+labelled(":", charge.Amount))
		}
		return words(body.ToolCalled.CallId, body.ToolCalled.Tool, "charged to", strings.Join(accounts, ","))
	case *ledgerv1.Event_ToolReturned:
		return words(body.ToolReturned.CallId, body.ToolReturned.Outcome)
	case *ledgerv1.Event_ToolRefused:
		return body.ToolRefused.Tool
	case *ledgerv1.Event_TaskExpanded:
		if body.TaskExpanded.Items != nil {
			return "over " + tr.text(body.TaskExpanded.Items)
		}
		return "into " + strings.Join(body.TaskExpanded.Children, ",")
	case *ledgerv1.Event_VerificationPending:
		spec := body.VerificationPending.Gate
		return words(fmt.Sprint("stage ", body.VerificationPending.Stage), spec.Policy, strings.Join(spec.Validators, ","))
	case *ledgerv1.Event_TaskCompleted:
		return words(tr.text(body.TaskCompleted.Output), describeKept(body.TaskCompleted.Kept))
	case *ledgerv1.Event_TaskResumed:
		return tr.describeResumed(body.TaskResumed)
	}
	return ""
}

func (tr *transcript) text(ref *ledgerv1.Payload) string {
	return string(tr.store[string(ref.GetDigest())])
}

func attemptOf(task string, attempt uint32) string {
	if attempt == 0 {
		return task
	}
	return fmt.Sprint(task, "#", attempt)
}

func labelled(label, text string) string {
	if text == "" {
		return ""
	}
	return label + text
}

func words(parts ...string) string {
	return strings.Join(strings.Fields(strings.Join(parts, " ")), " ")
}

func reasonOf(note string) string {
	reason, _ := ledger.ReadRefusal(note)
	return reason
}
