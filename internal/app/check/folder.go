package check

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit/remit/internal/authz/connectionkey"
	"github.com/remit/remit/internal/authz/keyring"
	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/platform/natsd"
	"github.com/remit/remit/internal/store/audit"
	"github.com/remit/remit/internal/store/ledgerstore"
	"github.com/remit/remit/internal/store/payloadstore"
)

// Streams is what the files of a stopped NATS server hold.
type Streams struct {
	// Losses are of the ledger's commits, so only an operator may decide how to go on. Flaws are what Mend deals with.
	Losses, Flaws []Finding
	// Used is set if the ledger has any message.
	Used bool

	streams  []*natsd.Stream
	settings map[string]*jetstream.StreamConfig
}

// Folder reads a stopped server's folder of streams.
func Folder(cfg *config.Config, dir string) (*Streams, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	held, _ := audit.Newest(cfg.Data) // Keys reports a damaged one
	s := &Streams{settings: map[string]*jetstream.StreamConfig{payloadstore.Stream: new(payloadstore.Config(1))}}
	var names []string
	for _, entry := range entries {
		if entry.IsDir() && entry.Name()[0] != '.' { // NATS is removing those
			names = append(names, entry.Name())
		}
	}
	switch hasLedger := slices.Contains(names, ledgerstore.Stream); {
	case hasLedger && !slices.Contains(names, payloadstore.Stream):
		names = append(names, payloadstore.Stream)
	case !hasLedger && held.Size > 0:
		s.Losses = append(s.Losses, Finding{Part: PartLedger, Problem: ledgerstore.ErrMissing.Error()})
	}
	for _, name := range names {
		var files ledgerFiles
		visit := func(natsd.Record) {}
		if name == ledgerstore.Stream {
			visit = files.visit
		}
		stream, err := natsd.Inspect(filepath.Join(dir, name), visit)
		if err != nil {
			return nil, err
		}
		if s.streams = append(s.streams, stream); name == ledgerstore.Stream {
			s.Losses, s.Used = files.losses(stream, held, cfg.Data), stream.Last > 0
			s.settings[name] = new(ledgerstore.Config(1, cfg.Retention.LedgerSecs > 0 || files.trim != nil))
		}
		for _, flaw := range stream.Flaws {
			inBlock := flaw.Kind == natsd.BadRecords || flaw.Kind == natsd.TornWrite
			if flaw.Kind != natsd.TornWrite && (!inBlock || name != ledgerstore.Stream || len(s.Losses) == 0) {
				s.Flaws = append(s.Flaws, describe(stream, flaw))
			}
		}
	}
	return s, nil
}

func describe(stream *natsd.Stream, flaw natsd.Flaw) Finding {
	problem := map[natsd.Kind]string{
		natsd.BadRecords:  "a part of a block of " + stream.Name + " is damaged",
		natsd.BadSettings: "the settings of " + stream.Name + " are damaged or missing",
		natsd.BadConsumer: "a webhook's queue is damaged, so what waited in it is not sent",
		natsd.BadPosition: "the position of a webhook's queue is damaged, so it starts again from when it was made",
	}
	return Finding{Part: PartNATS, Problem: problem[flaw.Kind], Path: filepath.Join(stream.Dir, flaw.File), Remedy: startDev}
}

// Mend lets NATS open the streams with every message that is whole. The ledger has a hole for each loss.
func (s *Streams) Mend() error {
	for _, stream := range s.streams {
		if err := stream.Mend(s.settings[stream.Name]); err != nil {
			return err
		}
	}
	return nil
}

// MendCopy is Mend on a copy in dir, which shares most of its files through link.
func (s *Streams) MendCopy(dir string, link func(from, to string) error) error {
	copied := Streams{settings: s.settings}
	for _, stream := range s.streams {
		stream, err := stream.CopyTo(dir, link)
		if err != nil {
			return err
		}
		copied.streams = append(copied.streams, stream)
	}
	return copied.Mend()
}

// Keys checks the keys that a data folder has, and its newest checkpoint. A deployment's folder need not have any.
func Keys(data string) (findings []Finding) {
	check := func(part, name string, err error) {
		if _, absent := os.Stat(filepath.Join(data, name)); err != nil && !errors.Is(absent, fs.ErrNotExist) {
			findings = append(findings, Finding{Part: part, Problem: err.Error()})
		}
	}
	_, err := keyring.Load(data)
	check(PartKeys, keyring.FileName, err)
	_, err = audit.LoadKey(data)
	check(PartKeys, audit.KeyFile, err)
	_, err = connectionkey.Load(data)
	check(PartKeys, connectionkey.FileName, err)
	_, err = audit.Newest(data)
	check(PartCheckpoints, audit.Folder, err)
	return findings
}
