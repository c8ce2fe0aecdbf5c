package natsd

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// The files of a stream, and of each of its consumers.
const (
	metaFile, metaSumFile, stateFile = "meta.inf", "meta.sum", "o.dat"
	blocksFolder, consumersFolder    = "msgs", "obs"
	indexFile                        = "index.db"
)

// A Kind says what is flawed.
type Kind int

// The kinds of Flaw.
const (
	// TornWrite is a last write that did not finish. Unless something else shows more, it was never acknowledged.
	TornWrite Kind = iota
	// BadRecords are bytes of a block that fail their checksum.
	BadRecords
	// BadSettings is a stream's meta file, without which NATS passes over the stream in silence.
	BadSettings
	// BadConsumer is a consumer's meta file, and BadPosition is its state.
	BadConsumer
	BadPosition
)

// Flaw is damage in one of a stream's files.
type Flaw struct {
	Kind Kind
	// File is within the stream's folder.
	File string
	// After is the last whole message before it in the stream. Subject is what the damaged bytes say, and may be damaged too.
	After   uint64
	Subject string
}

// Stream is what a stream's files hold.
type Stream struct {
	Name, Dir string
	// Config is nil if the settings are damaged.
	Config *jetstream.StreamConfig
	// Last is the last whole message, and Indexed is the last that NATS's index knows of. The index is stale after a crash.
	Last, Indexed uint64
	Flaws         []Flaw

	blocks []int
	// open is the first block that NATS may yet write to.
	open int
}

// StreamsFolder gives where a server keeps an account's streams, each in a folder of its name.
func StreamsFolder(store, account string) string {
	return filepath.Join(store, "jetstream", account, "streams")
}

// Inspect reads every file of a stopped server's stream, and changes none. NATS itself would cut a block at its first
// damaged byte as it opens it. visit is shown each whole message that is not erased, in order; a purged one may be among them.
func Inspect(dir string, visit func(Record)) (*Stream, error) {
	s := &Stream{Name: filepath.Base(dir), Dir: dir}
	entries, err := os.ReadDir(filepath.Join(dir, blocksFolder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		if n, err := strconv.Atoi(strings.TrimSuffix(entry.Name(), ".blk")); err == nil {
			s.blocks = append(s.blocks, n)
		}
	}
	slices.Sort(s.blocks)
	if err := errors.Join(s.readBlocks(visit), s.readIndex(), s.readSettings()); err != nil {
		return nil, err
	}
	return s, s.readConsumers()
}

func blockFile(n int) string { return filepath.Join(blocksFolder, strconv.Itoa(n)+".blk") }

func (s *Stream) blockKey(n int) string { return fmt.Sprintf("%s-%d", s.Name, n) }

func (s *Stream) readBlocks(visit func(Record)) error {
	var block []byte
	torn := false
	for _, n := range s.blocks {
		var err error
		if block, err = readInto(block, filepath.Join(s.Dir, blockFile(n))); err != nil {
			return err
		}
		sum := checksum(s.blockKey(n))
		for span := range spans(block, sum) {
			switch torn = !span.whole && unfinished(span.bytes, sum); {
			case !span.whole:
				s.Flaws = append(s.Flaws, Flaw{BadRecords, blockFile(n), s.Last, subjectIn(span.bytes)})
			case span.Sequence&(erased|tombstone) == 0 && span.Sequence > s.Last:
				s.Last, s.open = span.Sequence, n
				visit(span.Record)
			}
		}
	}
	if torn {
		s.Flaws[len(s.Flaws)-1].Kind = TornWrite
	}
	return nil
}

func readInto(buffer []byte, path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	buffer = slices.Grow(buffer[:0], int(info.Size()))[:info.Size()]
	_, err = io.ReadFull(file, buffer)
	return buffer, err
}
