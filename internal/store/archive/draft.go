package archive

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"gocloud.dev/blob/driver"
)

// draftsPrefix is where a folder's objects are until they are whole.
const draftsPrefix = "drafts/"

type draft struct {
	*os.File
	cancelled func() error
	name      string
	place     func(from, to string) error
}

func (f *folder) NewTypedWriter(ctx context.Context, key, _ string, opts *driver.WriterOptions) (driver.Writer, error) {
	name, err := f.path(key)
	if err == nil {
		err = f.usable()
	}
	if err != nil {
		return nil, err
	}
	drafts := filepath.Join(f.root, draftsPrefix)
	if err := errors.Join(makeFolder(drafts), makeFolder(filepath.Dir(name))); err != nil {
		return nil, err
	}
	d := &draft{cancelled: ctx.Err, name: name, place: os.Rename}
	if opts.IfNotExist {
		d.place = os.Link
	}
	if d.File, err = os.CreateTemp(drafts, ""); err != nil {
		return nil, err
	}
	return d, nil
}

func (d *draft) Close() error {
	defer os.Remove(d.Name())
	if err := errors.Join(d.Sync(), d.File.Close(), d.cancelled()); err != nil {
		return err
	}
	err := d.place(d.Name(), d.name)
	syncFolder(filepath.Dir(d.name)) // also if another writer was first, since it may have stopped before this
	return err
}

func makeFolder(name string) error {
	err := os.Mkdir(name, 0o700)
	if errors.Is(err, fs.ErrNotExist) && filepath.Dir(name) != name {
		if err = makeFolder(filepath.Dir(name)); err == nil {
			err = os.Mkdir(name, 0o700)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	syncFolder(filepath.Dir(name))
	return err
}

func syncFolder(name string) {
	if folder, err := os.Open(name); err == nil {
		_ = folder.Sync() // not every platform can sync a folder
		_ = folder.Close()
	}
}
