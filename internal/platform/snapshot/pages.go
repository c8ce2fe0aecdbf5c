package snapshot

import (
	"encoding/binary"
	"hash/crc32"
	"os"
	"slices"
)

const (
	pageBytes   = 4 << 10
	storedBytes = pageBytes + crc32.Size
)

// pages is a file's blocks on this replica's disk. Each page has a CRC that also covers its place and its block's digest.
// So a small read checks little, and a page that is damaged, stale or not yet fetched fails alike.
type pages struct{ *os.File }

func pageSum(data []byte, page int64, of digest) uint32 {
	return crc32.Update(crc32.Update(uint32(page), castagnoli, of[:]), castagnoli, data)
}

func (p pages) write(index int, data []byte, name digest) error {
	first := int64(index) * (blockBytes / pageBytes)
	stored, page := make([]byte, 0, blockBytes/pageBytes*storedBytes), first
	for chunk := range slices.Chunk(data, pageBytes) {
		stored = binary.LittleEndian.AppendUint32(append(stored, chunk...), pageSum(chunk, page, name))
		page++
	}
	_, err := p.WriteAt(stored, first*storedBytes)
	return err
}

// read stays within the block that has this name.
func (p pages) read(into []byte, at int64, name digest) bool {
	page, skip := at/pageBytes, at%pageBytes
	stored := make([]byte, (skip+int64(len(into))+pageBytes-1)/pageBytes*storedBytes)
	if _, err := p.ReadAt(stored, page*storedBytes); err != nil {
		return false
	}
	for chunk := range slices.Chunk(stored, storedBytes) {
		if pageSum(chunk[:pageBytes], page, name) != binary.LittleEndian.Uint32(chunk[pageBytes:]) {
			return false
		}
		into, skip = into[copy(into, chunk[skip:pageBytes]):], 0
		page++
	}
	return true
}
