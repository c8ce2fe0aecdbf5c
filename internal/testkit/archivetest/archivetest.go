// Package archivetest makes an archive's writes fail or wait.
package archivetest

import (
	"context"
	"errors"
	"sync/atomic"

	"gocloud.dev/blob/driver"
)

// ErrFault is what a faulty write gives.
var ErrFault = errors.New("the bucket gave no answer")

// Fault stands in for one write or removal, which do carries out.
type Fault func(do func() error) error

// Faults has the two ways in which a write can fail.
var Faults = map[string]Fault{
	"lost":                    func(func() error) error { return ErrFault },
	"stored despite an error": func(do func() error) error { return errors.Join(do(), ErrFault) },
}

// Paused has a write land only after meanwhile has run.
func Paused(meanwhile func()) Fault {
	return func(do func() error) error {
		meanwhile()
		return do()
	}
}

// Bucket counts its writes and removals from 1, and has Fault stand in for the one numbered At.
type Bucket struct {
	driver.Bucket
	At    int64
	Fault Fault
	count atomic.Int64
}

// Struck reports whether there have been At writes.
func (b *Bucket) Struck() bool { return b.count.Load() >= b.At }

func (b *Bucket) write(do func() error) error {
	if b.count.Add(1) == b.At {
		return b.Fault(do)
	}
	return do()
}

// Delete counts as a write.
func (b *Bucket) Delete(ctx context.Context, key string, opts *driver.DeleteOptions) error {
	return b.write(func() error { return b.Bucket.Delete(ctx, key, opts) })
}

// NewTypedWriter counts a write when it is closed.
func (b *Bucket) NewTypedWriter(ctx context.Context, key, contentType string, opts *driver.WriterOptions) (driver.Writer, error) {
	ctx, abort := context.WithCancel(ctx)
	w, err := b.Bucket.NewTypedWriter(ctx, key, contentType, opts)
	return writer{w, b, abort}, err
}

type writer struct {
	driver.Writer
	bucket *Bucket
	abort  func()
}

func (w writer) Close() error {
	err := w.bucket.write(w.Writer.Close)
	w.abort()
	_ = w.Writer.Close() // one that was lost leaves nothing behind
	return err
}
