package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// eachFile takes no notice of one that a running server has removed.
func eachFile(dir string, visit func(path string) error) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			err = visit(path)
		}
		if errors.Is(err, fs.ErrNotExist) && path != dir {
			return nil
		}
		return err
	})
}

// syncFiles writes out what an unsynced NATS left in the page cache, so that nothing timed competes with it.
func (g *gateway) syncFiles() error {
	return eachFile(g.home, func(path string) error {
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(file.Sync(), file.Close())
	})
}

func bytesIn(dir string) (sum float64, err error) {
	err = eachFile(dir, func(path string) error {
		info, err := os.Stat(path)
		if err == nil {
			sum += float64(info.Size())
		}
		return err
	})
	return sum, err
}
