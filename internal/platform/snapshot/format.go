package snapshot

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"iter"
	"os"

	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/base/durable"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/store/ledger"
)

// A snapshot's file is a frame for its header and one for each commit, followed by the SHA-256 of all that.
// A frame has its length and its CRC first, so that one commit can be read and checked alone.
const frameBytes = 8

var (
	errDamaged = errors.New("it is damaged")
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

type header struct {
	Formats string
	// Sequence and Last are the commit that it ends with, and that commit's body.
	Sequence uint64
	Last     []byte
	// Version is the highest format of any commit up to there.
	Version uint32
	// Erased is the sequence of the last erasure on request.
	Erased    uint64
	Summaries map[string][]byte
	Files     map[string]savedFile
	// Shelf says where the files' blocks were shared.
	Shelf   string
	Commits int
}

// encodeCommit gives its sequence, its trace and its record.
func encodeCommit(c *ledger.Commit) []byte {
	data := binary.AppendUvarint(binary.AppendUvarint(nil, c.Sequence), uint64(len(c.Traceparent)))
	record := &ledgerv1.Record{Body: c.Body, Attachments: c.Attachments}
	data, _ = proto.MarshalOptions{}.MarshalAppend(append(data, c.Traceparent...), record) // it was read from that form
	return data
}

func decodeCommit(data []byte) (*ledger.Commit, error) {
	rest, record := bytes.NewBuffer(data), &ledgerv1.Record{}
	sequence, _ := binary.ReadUvarint(rest) // its frame was checked
	size, _ := binary.ReadUvarint(rest)
	trace := string(rest.Next(int(size)))
	if err := proto.Unmarshal(rest.Bytes(), record); err != nil {
		return nil, err
	}
	commit, err := ledger.ParseBody(record.Body)
	if err != nil {
		return nil, fmt.Errorf("its commit %d %w", sequence, err)
	}
	commit.Sequence, commit.Attachments, commit.Traceparent = sequence, record.Attachments, trace
	return commit, nil
}

// writeState gives the offset of each commit's frame.
func writeState(path string, h header, commits iter.Seq2[[]byte, error]) (offsets []int64, _ error) {
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(h); err != nil {
		return nil, err
	}
	err := durable.Stream(path, func(file io.Writer) error {
		sum, end := sha256.New(), int64(0)
		w := bufio.NewWriter(io.MultiWriter(file, sum)) // it keeps its first error for Flush
		frame := func(data []byte) {
			_ = binary.Write(w, binary.LittleEndian, [2]uint32{uint32(len(data)), crc32.Checksum(data, castagnoli)})
			_, _ = w.Write(data)
			end += frameBytes + int64(len(data))
		}
		frame(encoded.Bytes())
		for commit, err := range commits {
			if err != nil {
				return err
			}
			offsets = append(offsets, end)
			frame(commit)
		}
		if err := w.Flush(); err != nil {
			return err
		}
		_, err := file.Write(sum.Sum(nil))
		return err
	})
	return offsets, err
}

// state is a snapshot's file that was found to be whole.
type state struct {
	header
	file *os.File
	size int64
	// digest is the file's last bytes, and first is the offset of its first commit.
	digest [sha256.Size]byte
	first  int64
}

func readState(path string) (*state, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	s := &state{file: file}
	if err := s.verify(); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *state) verify() (err error) {
	if s.size, err = s.file.Seek(0, io.SeekEnd); err != nil {
		return err
	}
	sum, end := sha256.New(), max(s.size-sha256.Size, 0)
	if _, err := io.Copy(sum, io.NewSectionReader(s.file, 0, end)); err != nil {
		return err
	}
	if _, err := s.file.ReadAt(s.digest[:], end); err != nil || !bytes.Equal(s.digest[:], sum.Sum(nil)) {
		return errDamaged
	}
	data, err := s.frame(0)
	if err != nil || gob.NewDecoder(bytes.NewReader(data)).Decode(&s.header) != nil {
		return fmt.Errorf("%w: an earlier release saved it", errFormats)
	}
	s.first = frameBytes + int64(len(data))
	return nil
}

func (s *state) frame(at int64) ([]byte, error) {
	var start [frameBytes]byte
	_, err := s.file.ReadAt(start[:], at)
	size := int64(binary.LittleEndian.Uint32(start[:]))
	if err != nil || size == 0 || size > s.size-at {
		return nil, errors.Join(errDamaged, err)
	}
	data := make([]byte, size)
	if _, err := s.file.ReadAt(data, at+frameBytes); err != nil || crc32.Checksum(data, castagnoli) != binary.LittleEndian.Uint32(start[4:]) {
		return nil, errors.Join(errDamaged, err)
	}
	return data, nil
}

func (s *state) close() {
	if s != nil {
		_ = s.file.Close()
	}
}
