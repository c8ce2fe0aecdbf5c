// Package backup copies the ledger and the payloads out of NATS, and back from that copy or from the archive.
//
//   - A restore gives every ledger message its old sequence, so cursors and checkpoints still hold.
//   - It makes one ledger of what a backup, the archive and NATS each have, up to the first message that none has whole.
//   - It destroys nothing: what it replaces is saved first, unless the new ledger has it.
//   - Unless a checkpoint shows that nothing is lost, it goes ahead only into a new epoch.
package backup

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit/remit/internal/authz/connectionkey"
	"github.com/remit/remit/internal/authz/keyring"
	"github.com/remit/remit/internal/base/durable"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/store/audit"
)

// A backup is JSON lines in gzip, whose checksum shows damage or a lost end: a
// header, the ledger's messages from the first, and the payload store's.
const (
	fileType = "remit-backup"
	// fileVersion 2 is for a trimmed ledger, whose messages begin after its trim.
	fileVersion = 2
)

type header struct {
	Type    string `json:"type"`
	Version int    `json:"version"`
	// Keys holds the key files by name, if they were asked for.
	Keys map[string][]byte `json:"keys,omitempty"`
	// Queues says how far each webhook had got in the ledger.
	Queues map[string]uint64 `json:"queues,omitempty"`
	// Trim is the ledger's last. The archive has the messages up to there.
	Trim *ledgerv1.LedgerTrimmed `json:"trim,omitzero"`
	// Last is the sequence that the ledger had reached, even if NATS had lost that message.
	Last uint64 `json:"last,omitzero"`
}

func keyFiles() []string { return []string{audit.KeyFile, keyring.FileName, connectionkey.FileName} }

type message struct {
	Sequence    uint64 `json:"sequence"`
	Subject     string `json:"subject"`
	Traceparent string `json:"traceparent,omitzero"`
	Data        []byte `json:"data,omitempty"`
}

func (m message) inLedger() bool { return strings.HasPrefix(m.Subject, "ledger.") }

// A source hands each of its messages to a function, until that fails.
type source func(each func(message) error) error

// write leaves what was at path as it is, unless all went well.
func write(path string, head header, from source) error {
	head.Type, head.Version = fileType, 1
	if head.Trim != nil {
		head.Version = fileVersion
	}
	return durable.Stream(path, func(w io.Writer) error {
		zipped, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // fails only for no such level
		lines := jsontext.NewEncoder(zipped)
		if err := json.MarshalEncode(lines, head); err != nil {
			return err
		}
		if err := from(func(m message) error { return json.MarshalEncode(lines, m) }); err != nil {
			return err
		}
		return zipped.Close()
	})
}

// file is a backup, which fills in its header when it is read.
type file struct {
	path string
	header
}

// openFile reads all of a backup, so that its checksum vouches for it.
func openFile(path string) (*origin, error) {
	f := &file{path: path}
	if err := f.read(func(message) error { return nil }); err != nil {
		return nil, err
	}
	only := func(wanted func(message) bool) source {
		return func(each func(message) error) error {
			return f.read(func(m message) error {
				if !wanted(m) {
					return nil
				}
				return each(m)
			})
		}
	}
	return &origin{
		name: "the backup", header: f.header, payloads: only(func(m message) bool { return !m.inLedger() }),
		ledger: func(after uint64) source {
			return only(func(m message) bool { return m.inLedger() && m.Sequence > after })
		},
	}, nil
}

func (f *file) read(each func(message) error) error {
	opened, err := os.Open(f.path)
	if err != nil {
		return err
	}
	defer opened.Close()
	foreign := fmt.Errorf("%s is not a file that `remit backup` made", f.path)
	unzipped, err := gzip.NewReader(opened)
	if err != nil {
		return foreign
	}
	lines := jsontext.NewDecoder(unzipped)
	switch err := json.UnmarshalDecode(lines, &f.header); {
	case err != nil || f.Type != fileType:
		return foreign
	case f.Version > fileVersion:
		return fmt.Errorf("the backup has format version %d, and this build reads up to %d: upgrade remit", f.Version, fileVersion)
	}
	for {
		var m message
		err := json.UnmarshalDecode(lines, &m)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil || !m.inLedger() && !strings.HasPrefix(m.Subject, "payload.") {
			return fmt.Errorf("the backup %s is damaged or cut off", f.path)
		}
		if err := each(m); err != nil {
			return err
		}
	}
}
