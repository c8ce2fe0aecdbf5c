package natsd

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit/remit/internal/base/durable"
)

// Mend lets NATS open the stream with every message that is whole. Damaged settings are replaced with config or, if that
// is nil, the stream is removed. It replaces files and writes into none, and may be repeated after a crash.
func (s *Stream) Mend(config *jetstream.StreamConfig) error {
	if s.Config == nil && config == nil {
		return os.RemoveAll(s.Dir)
	}
	for _, flaw := range s.Flaws {
		var err error
		switch flaw.Kind {
		case TornWrite: // NATS cuts it off, which needs no room on the disk
		case BadRecords:
			err = s.dropDamaged(flaw.File)
		case BadSettings:
			err = s.writeSettings(config)
		case BadConsumer, BadPosition:
			err = os.RemoveAll(filepath.Join(s.Dir, flaw.File))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Stream) dropDamaged(file string) error {
	// A block that the index does not know has NATS read them all again. Removing the index would forget the last sequence too.
	if err := os.WriteFile(filepath.Join(s.Dir, blockFile(slices.Max(s.blocks)+1)), nil, 0o600); err != nil {
		return err
	}
	path, n := filepath.Join(s.Dir, file), s.blocks[slices.IndexFunc(s.blocks, func(n int) bool { return blockFile(n) == file })]
	block, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var kept []byte
	for span := range spans(block, checksum(s.blockKey(n))) {
		if span.whole {
			kept = append(kept, span.bytes...)
		}
	}
	return durable.Replace(path, kept)
}

func (s *Stream) writeSettings(config *jetstream.StreamConfig) error {
	meta, err := json.Marshal(config)
	if err == nil {
		err = os.MkdirAll(s.Dir, 0o700)
	}
	if err != nil {
		return err
	}
	return errors.Join(durable.Replace(filepath.Join(s.Dir, metaFile), meta), durable.Replace(filepath.Join(s.Dir, metaSumFile), []byte(metaSum(s.Name, meta))))
}

// BatchesFolder is where, in a stream's folder, NATS collects atomic batches before it stores them.
const BatchesFolder = "batches"

// CopyTo gives a copy of the stream in another folder of streams. Nothing that Mend or NATS does to the copy reaches the original.
// The blocks that NATS only ever replaces are shared through link, which is os.Link or os.Symlink, so the copy takes little room.
func (s *Stream) CopyTo(streams string, link func(from, to string) error) (*Stream, error) {
	copied, shared := *s, map[string]bool{}
	copied.Dir = filepath.Join(streams, s.Name)
	for _, n := range s.blocks {
		shared[blockFile(n)] = n < s.open
	}
	source, err := filepath.Abs(s.Dir)
	if err != nil {
		return nil, err
	}
	return &copied, fs.WalkDir(os.DirFS(source), ".", func(name string, entry fs.DirEntry, err error) error {
		from, to := filepath.Join(source, name), filepath.Join(copied.Dir, name)
		switch {
		case name == "." && errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return err
		case name == BatchesFolder && !entry.IsDir(): // a link to memory, which a crash has left
			return nil
		case entry.IsDir():
			return os.MkdirAll(to, 0o700)
		case shared[filepath.FromSlash(name)] && link(from, to) == nil:
			return nil
		}
		return durable.Stream(to, func(w io.Writer) error {
			file, err := os.Open(from)
			if err != nil {
				return err
			}
			defer file.Close()
			_, err = io.Copy(w, file)
			return err
		})
	})
}
