package audit

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/remit/remit/internal/store/ledger"
)

// lineBytes is several times what the largest commit needs.
const lineBytes = 16 << 20

// Report is what a sound export proves.
type Report struct {
	Extent
	Checkpoint Checkpoint `json:"checkpoint"`
	Commits    int64      `json:"commits"`
	Events     int64      `json:"events"`
	// Ended is the type of the event that ended a run's export, if the run had ended.
	Ended string `json:"ended,omitempty"`
	// Arguments is set if the export has them.
	Arguments *ArgumentCounts `json:"arguments,omitempty"`
}

type verifier struct {
	Report
	key    note.Verifier
	header header
	sealed bool
	// next is the least index that may follow.
	next         int64
	tally        *tally
	chains       Chains
	checkpointer *Checkpointer
	// due is the last commit's calls whose arguments are yet to come.
	due []*dueArguments
}

// Verify checks an export, and that it extends held, unless that is zero. Each,
// unless it is nil, is handed the commits as they are read, so before the verdict.
func Verify(export io.Reader, key note.Verifier, held Checkpoint, each func(index int64, commit *ledger.Commit) error) (Report, error) {
	v := &verifier{key: key, tally: newTally(), chains: Chains{}, checkpointer: NewCheckpointer(held)}
	scanner := bufio.NewScanner(export)
	scanner.Buffer(nil, lineBytes)
	for n, line := range lines(scanner) {
		commit, err := v.read(line)
		if err != nil {
			return Report{}, fmt.Errorf("line %d: %w", n, err)
		}
		if commit != nil && each != nil {
			if err := each(v.next-1, commit); err != nil {
				return Report{}, err
			}
		}
	}
	switch err := scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return Report{}, fmt.Errorf("a line is longer than the limit of %d MiB", lineBytes>>20)
	case err != nil:
		return Report{}, err
	case v.header.Type == "":
		return Report{}, errors.New("it is empty")
	case !v.sealed:
		return Report{}, fmt.Errorf("it is cut off: there is no seal after its %d commits", v.Commits)
	}
	return v.Report, v.extends(held)
}

func lines(scanner *bufio.Scanner) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		for n := 1; scanner.Scan(); n++ {
			line := bytes.TrimSpace(bytes.TrimPrefix(scanner.Bytes(), []byte(byteOrderMark)))
			if len(line) > 0 && !yield(n, line) {
				return
			}
		}
	}
}

func (v *verifier) read(line []byte) (*ledger.Commit, error) {
	if v.header.Type == "" {
		return nil, v.readHeader(line)
	}
	if len(v.due) > 0 {
		return nil, v.readArguments(line)
	}
	var e entry
	switch err := json.Unmarshal(line, &e, json.RejectUnknownMembers(true)); {
	case v.sealed:
		return nil, errors.New("it follows the seal")
	case err != nil:
		return nil, fmt.Errorf("it is cut off or edited: %w", err)
	case e.Type == typeCommit && e.Index != nil && e.Seal == "":
		return v.readCommit(e)
	case e.Type == typeSeal && e.Index == nil && e.Commit == nil && e.Body == nil && e.Proof == nil:
		return nil, v.readSeal(e.Seal)
	default:
		return nil, errors.New("it is neither a commit nor a seal")
	}
}

func (v *verifier) readHeader(line []byte) (err error) {
	h := &v.header
	if err := json.Unmarshal(line, h); err != nil || h.Type != typeHeader || h.Version < 1 {
		return errors.New("it is not the header of an export")
	}
	if h.Version > formatVersion {
		return fmt.Errorf("the export has format version %d, and this build reads up to %d: upgrade remit", h.Version, formatVersion)
	}
	if err := json.Unmarshal(line, h, json.RejectUnknownMembers(true)); err != nil {
		return fmt.Errorf("the header is edited: %w", err)
	}
	if v.Checkpoint, err = OpenCheckpoint(h.Checkpoint, v.key); err != nil {
		return fmt.Errorf("the checkpoint: %w", err)
	}
	if s := h.Since; s.Size != 0 || s.Root != (tlog.Hash{}) || s.Proof != nil {
		if tlog.CheckTree(s.Proof, v.Checkpoint.Size, v.Checkpoint.Root, s.Size, s.Root) != nil {
			return errors.New("the consistency proof is wrong")
		}
	}
	if v.Extent = h.Extent; h.Arguments {
		v.Arguments = &ArgumentCounts{}
	}
	return nil
}

func (v *verifier) readCommit(e entry) (*ledger.Commit, error) {
	switch index := *e.Index; {
	case index < v.next:
		return nil, fmt.Errorf("commit %d is repeated or out of order", index)
	case v.Whole() && index > v.next:
		return nil, fmt.Errorf("commit %d is missing or out of order", v.next)
	case v.Whole() && e.Proof != nil,
		!v.Whole() && tlog.CheckRecord(e.Proof, v.Checkpoint.Size, v.Checkpoint.Root, index, tlog.RecordHash(e.Body)) != nil:
		return nil, fmt.Errorf("commit %d or its proof is edited: it is not in the signed record", index)
	}
	commit, err := ledger.ParseBody(e.Body)
	if err != nil {
		return nil, fmt.Errorf("commit %d %w", *e.Index, err)
	}
	if shown, err := readable(commit.Commit); err != nil || !sameJSON(shown, e.Commit) {
		return nil, fmt.Errorf("commit %d does not read as its hashed body does: it is edited, or a newer remit made it", *e.Index)
	}
	if v.covers(commit) && !v.chains.Extend(commit, false) {
		return nil, fmt.Errorf("commit %d does not follow the one before it in %q: that one is missing or edited", *e.Index, commit.Topic)
	}
	v.checkpointer.Apply(commit)
	v.tally.add(*e.Index)
	if v.header.Arguments {
		v.expectArguments(commit)
	}
	v.next, v.Commits, v.Events = *e.Index+1, v.Commits+1, v.Events+int64(len(commit.Events))
	for _, event := range commit.Events {
		if v.Run != "" && ledger.EndsRun(event) {
			v.Ended = ledger.EventType(event)
		}
	}
	return commit, nil
}

func (v *verifier) readSeal(seal string) error {
	switch text, err := open(seal, v.key); {
	case err != nil:
		return fmt.Errorf("the seal: %w", err)
	case v.Whole() && v.Commits != v.Checkpoint.Size:
		return fmt.Errorf("there are %d commits, and the checkpoint has %d", v.Commits, v.Checkpoint.Size)
	case v.Whole() && v.checkpointer.Checkpoint() != v.Checkpoint:
		return errors.New("the commits do not hash to the checkpoint's root: one is edited")
	case text != v.tally.sealText(v.header, v.Checkpoint) && v.header.Arguments:
		return fmt.Errorf("the seal is not for these %d commits of %s: commits or arguments were left out or put in, or the header is edited", v.Commits, v.Extent)
	case text != v.tally.sealText(v.header, v.Checkpoint):
		return fmt.Errorf("the seal is not for these %d commits of %s: some were left out or put in, or the header is edited", v.Commits, v.Extent)
	}
	v.sealed = true
	return nil
}

// extends allows no exception for a later epoch: an auditor should hear of every loss.
func (v *verifier) extends(held Checkpoint) error {
	c, why := v.Checkpoint, "history was rewritten"
	if c.Epoch > held.Epoch {
		why = fmt.Sprintf("a restore accepted their loss, and the record is now in epoch %d", c.Epoch)
	}
	switch {
	case held.Size == 0 || held == c:
		return nil
	case held.Size > c.Size && c.Epoch <= held.Epoch:
		return fmt.Errorf("the record has %d commits and the held checkpoint %d: the newest were cut off, or the export is the older of the two",
			c.Size, held.Size)
	case v.Whole() && v.checkpointer.Passed(), v.header.Since.Size == held.Size && v.header.Since.Root == held.Root:
		return nil
	case !v.Whole() && held.Size < c.Size && v.header.Since.Size != held.Size:
		return errors.New("it has no proof back to the held checkpoint: give that to `remit audit export --checkpoint` too")
	default:
		return fmt.Errorf("the record does not begin with the %d commits of the held checkpoint: %s", held.Size, why)
	}
}
