package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"gocloud.dev/blob/driver"
	"gocloud.dev/gcerrors"
)

// folder stands in for gocloud's fileblob, which syncs nothing, lets two processes both create
// an object, and lists a folder that it cannot read as empty.
type folder struct {
	root string
	// seen is set once the root has existed. If it then goes, it is away, and is not made again.
	seen atomic.Bool
}

// Folder is the driver for file:// URLs.
func Folder(root string) driver.Bucket { return &folder{root: root} }

func (f *folder) path(key string) (string, error) {
	if !filepath.IsLocal(key) {
		return "", fmt.Errorf("%q is outside the archive", key)
	}
	return filepath.Join(f.root, key), nil
}

// present has an error that is never fs.ErrNotExist, so that no object counts as missing while the root is.
func (f *folder) present() error {
	if info, err := os.Stat(f.root); err != nil || !info.IsDir() {
		return fmt.Errorf("the archive's folder %s is not there", f.root)
	}
	f.seen.Store(true)
	return nil
}

// usable is present, but lets a new archive's root be missing.
func (f *folder) usable() error {
	if err := f.present(); err != nil && f.seen.Load() {
		return err
	}
	return nil
}

func (f *folder) open(key string) (*os.File, fs.FileInfo, error) {
	name, err := f.path(key)
	if err != nil {
		return nil, nil, err
	}
	file, err := os.Open(name)
	if err != nil {
		if away := f.present(); away != nil {
			err = away
		}
		return nil, nil, err
	}
	info, err := file.Stat()
	if err != nil {
		_ = file.Close()
	}
	return file, info, err
}

func (f *folder) Attributes(_ context.Context, key string) (*driver.Attributes, error) {
	file, info, err := f.open(key)
	if err != nil {
		return nil, err
	}
	return &driver.Attributes{Size: info.Size(), ModTime: info.ModTime()}, file.Close()
}

type fileReader struct {
	io.Reader
	io.Closer
	attributes driver.ReaderAttributes
}

func (r *fileReader) Attributes() *driver.ReaderAttributes { return &r.attributes }
func (r *fileReader) As(any) bool                          { return false }

func (f *folder) NewRangeReader(ctx context.Context, key string, offset, length int64, _ *driver.ReaderOptions) (driver.Reader, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	file, info, err := f.open(key)
	if err != nil {
		return nil, err
	}
	if length < 0 {
		length = max(0, info.Size()-offset)
	}
	return &fileReader{io.NewSectionReader(file, offset, length), file, driver.ReaderAttributes{Size: info.Size(), ModTime: info.ModTime()}}, nil
}

// ListPaged gives all in one page, and takes no delimiter.
func (f *folder) ListPaged(_ context.Context, opts *driver.ListOptions) (*driver.ListPage, error) {
	if opts.Delimiter != "" {
		return nil, errors.ErrUnsupported
	}
	page := &driver.ListPage{}
	err := fs.WalkDir(os.DirFS(f.root), path.Dir(opts.Prefix+"x"), func(key string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.HasPrefix(key, opts.Prefix) && !strings.HasPrefix(entry.Name(), ".") {
			var info fs.FileInfo
			if info, err = entry.Info(); err == nil {
				page.Objects = append(page.Objects, &driver.ListObject{Key: key, Size: info.Size(), ModTime: info.ModTime()})
			}
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
	slices.SortFunc(page.Objects, func(a, b *driver.ListObject) int { return strings.Compare(a.Key, b.Key) })
	return page, errors.Join(err, f.usable())
}

func (f *folder) Delete(_ context.Context, key string, _ *driver.DeleteOptions) error {
	name, err := f.path(key)
	if err == nil {
		err = f.present()
	}
	if err != nil {
		return err
	}
	return os.Remove(name)
}

func (f *folder) ErrorCode(err error) gcerrors.ErrorCode {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return gcerrors.NotFound
	case errors.Is(err, fs.ErrExist):
		return gcerrors.FailedPrecondition
	}
	return gcerrors.Unknown
}

func (f *folder) As(any) bool             { return false }
func (f *folder) ErrorAs(error, any) bool { return false }
func (f *folder) Close() error            { return nil }

func (f *folder) Copy(context.Context, string, string, *driver.CopyOptions) error {
	return errors.ErrUnsupported
}

func (f *folder) SignedURL(context.Context, string, *driver.SignedURLOptions) (string, error) {
	return "", errors.ErrUnsupported
}
