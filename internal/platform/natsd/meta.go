package natsd

import (
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// readIndex passes over a damaged index, which NATS rebuilds.
func (s *Stream) readIndex() error {
	index, err := s.read(blocksFolder, indexFile)
	if len(index) < 2+sumBytes {
		return err
	}
	sum, end := checksum(s.Name), len(index)-sumBytes
	sum.Write(index[:end])
	// After its magic and version come the messages, the bytes, the first sequence and its time, and the last sequence.
	if numbers := varints(index[2:end], 5); sum.Sum64() == le.Uint64(index[end:]) && numbers != nil {
		s.Indexed = numbers[4]
	}
	return nil
}

func (s *Stream) readSettings() error {
	meta, err := s.readMeta(s.Name, "")
	if json.Unmarshal(meta, &s.Config) != nil {
		s.Config, s.Flaws = nil, append(s.Flaws, Flaw{Kind: BadSettings, File: metaFile})
	}
	return err
}

// readConsumers checks what NATS does not. It stops the whole stream for a consumer's field that it does not know.
func (s *Stream) readConsumers() error {
	entries, _ := os.ReadDir(filepath.Join(s.Dir, consumersFolder)) // NATS makes it again
	for _, entry := range entries {
		dir := filepath.Join(consumersFolder, entry.Name())
		meta, metaErr := s.readMeta(s.Name+"/"+entry.Name(), dir)
		state, stateErr := s.read(dir, stateFile)
		switch {
		case metaErr != nil || stateErr != nil:
			return errors.Join(metaErr, stateErr)
		case meta == nil:
			s.Flaws = append(s.Flaws, Flaw{Kind: BadConsumer, File: dir})
		case len(state) > 0 && !possibleState(state, max(s.Last, s.Indexed)):
			s.Flaws = append(s.Flaws, Flaw{Kind: BadPosition, File: filepath.Join(dir, stateFile)})
		}
	}
	return nil
}

// possibleState reads a consumer's state, which has no checksum. After its magic and version come what is acknowledged and what is
// delivered, each as a count and a sequence; the pending messages, after a time; and the redelivered ones.
func possibleState(state []byte, last uint64) bool {
	const magic, version = 22, 2
	if len(state) < 2 || state[0] != magic || state[1] != version {
		return false
	}
	count := 0
	for _, b := range state[2:] {
		count += int(^b >> 7) // each number ends with a byte whose top bit is clear
	}
	n := varints(state[2:], count)
	if len(n) < 6 || n[0] > n[2] || n[1] > n[3] || n[3] > last || n[4] > uint64(count) {
		return false
	}
	redelivered := 5 + 3*int(n[4]) + min(int(n[4]), 1)
	return redelivered < count && 2*n[redelivered] == uint64(count-redelivered-1)
}

// readMeta gives nil unless a folder's meta file matches its checksum.
func (s *Stream) readMeta(key, dir string) ([]byte, error) {
	meta, metaErr := s.read(dir, metaFile)
	saved, sumErr := s.read(dir, metaSumFile)
	if len(meta) == 0 || string(saved) != metaSum(key, meta) {
		meta = nil
	}
	return meta, errors.Join(metaErr, sumErr)
}

func metaSum(key string, meta []byte) string {
	sum := checksum(key)
	sum.Write(meta)
	return hex.EncodeToString(sum.Sum(nil))
}

// read gives nil for a file that is missing.
func (s *Stream) read(dir, name string) ([]byte, error) {
	data, err := os.ReadFile(filepath.Join(s.Dir, dir, name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

// varints gives the first n numbers, or nil.
func varints(b []byte, n int) (numbers []uint64) {
	for range n {
		number, size := binary.Uvarint(b)
		if size <= 0 {
			return nil
		}
		numbers, b = append(numbers, number), b[size:]
	}
	return numbers
}
