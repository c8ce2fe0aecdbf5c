// Package check finds what is damaged in a gateway's data, and changes nothing.
//
//   - Folder reads the files of a data folder. `remit dev` starts with it, since NATS cuts a damaged file as it opens it.
//   - Store reads the whole record through NATS and the archive, in memory that does not grow with finished runs.
//   - Each finding says what it hurts, and the way out.
package check

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/remit/remit/internal/store/ledger"
)

// The parts of a gateway's data. They are public.
const (
	PartLedger      = "ledger"
	PartPayloads    = "payloads"
	PartArchive     = "archive"
	PartSnapshots   = "snapshots"
	PartCheckpoints = "checkpoints"
	PartKeys        = "keys"
	PartNATS        = "nats"
)

// The ways out.
const (
	restoreLedger = "Stop the services, and run `remit restore FILE` with a backup, or `remit restore` if there is an archive. " +
		"If neither has all of it, add --accept-loss, which goes on without what is lost and ends every token"
	restorePayloads = "Stop the services, and run `remit restore FILE` with a backup, or `remit restore` if there is an archive"
	archiveAgain    = "NATS still has that part: restart monitoring, which writes it again, as it does every six hours"
	putBack         = "Put the object back from a copy of the archive, or from an earlier version in its bucket"
	indexAgain      = "Stop the services, and run `remit restore`, which builds the index again"
	nothingLost     = "Nothing is lost: snapshots are a cache, and a service replaces what it cannot use"
	startDev        = "Start `remit dev`, which mends it"
)

// plainSubject keeps damaged bytes out of messages.
var plainSubject = regexp.MustCompile(`^ledger(\.[\w%-]+){2,3}$`)

// Finding is one damaged thing.
type Finding struct {
	Part    string `json:"part"`
	Problem string `json:"problem"`
	// Path is the file or the archive's object, and Sequence the ledger's message.
	Path     string `json:"path,omitempty"`
	Sequence uint64 `json:"sequence,omitempty"`
	// Subject and Run are what it hurts, if that is known.
	Subject string `json:"subject,omitempty"`
	Run     string `json:"run,omitempty"`
	// Remedy is empty if Problem has it.
	Remedy string `json:"remedy,omitempty"`
}

// hurting names the ledger's subject that a finding hurts.
func (f Finding) hurting(subject string) Finding {
	if !plainSubject.MatchString(subject) {
		return f
	}
	f.Subject = subject
	if tokens := strings.SplitN(subject, ".", 3); len(tokens) == 3 {
		if id, isRun := strings.CutPrefix(tokens[2], strings.TrimSuffix(ledger.AnyRunTopic, "*")); isRun {
			f.Run = id
		}
	}
	return f
}

// What gives the problem, with where it is and what it hurts.
func (f Finding) What() string {
	text := f.Problem
	if !strings.Contains(text, f.Path) {
		text += " (" + f.Path + ")"
	}
	switch {
	case f.Run != "":
		text += ", which hurts " + f.Run
	case f.Subject != "":
		text += ", which hurts " + f.Subject
	}
	return text
}

func (f Finding) Error() string { return strings.TrimSuffix(f.What()+". "+f.Remedy, ". ") }

func lacking(first, last uint64) Finding {
	problem := fmt.Sprintf("the ledger's messages %d to %d are damaged or missing", first, last)
	if first == last {
		problem = fmt.Sprintf("the ledger's message %d is damaged or missing", first)
	}
	return Finding{Part: PartLedger, Problem: problem, Sequence: first, Remedy: restoreLedger}
}
