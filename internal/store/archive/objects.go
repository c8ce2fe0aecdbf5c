package archive

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/aws/smithy-go"
	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"
)

var (
	errMissing = errors.New("is missing")
	errExists  = errors.New("is there already")
)

// mode says what a write does if the object is there.
type mode bool

const create, replace mode = true, false

// failed sorts an error from the bucket.
func failed(key string, err error) error {
	switch code := gcerrors.Code(err); {
	case err == nil:
		return nil
	case code == gcerrors.NotFound && !noBucket(err):
		return damaged(key, "%w", errMissing)
	case code == gcerrors.FailedPrecondition:
		return fmt.Errorf("the archive's %s %w", key, errExists)
	}
	return fmt.Errorf("the archive is unavailable: %w", err)
}

func noBucket(err error) bool {
	answer, ok := errors.AsType[smithy.APIError](err)
	return ok && answer.ErrorCode() == "NoSuchBucket"
}

func ignore(err, expected error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}

// put stores all that fill writes, or nothing. After an error, it may yet have been stored.
func (a *Archive) put(ctx context.Context, key string, how mode, fill func(io.Writer) error) error {
	ctx, abort := context.WithCancel(ctx)
	defer abort()
	w, err := a.bucket.NewWriter(ctx, key, &blob.WriterOptions{ContentType: "application/octet-stream", IfNotExist: how == create})
	if err != nil {
		return unstored(key, err)
	}
	buffer := bufio.NewWriterSize(w, frameBytes)
	if err = fill(buffer); err == nil {
		err = unstored(key, buffer.Flush())
	}
	if err != nil {
		abort()
		_ = w.Close()
		return err
	}
	return unstored(key, w.Close())
}

// unstored is failed for a write or a listing, where it is the bucket that may be missing.
func unstored(key string, err error) error {
	if gcerrors.Code(err) == gcerrors.NotFound {
		return fmt.Errorf("the archive is unavailable: %w", err)
	}
	return failed(key, err)
}

func (a *Archive) putBytes(ctx context.Context, key string, data []byte) error {
	return a.put(ctx, key, replace, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

func (a *Archive) remove(ctx context.Context, key string) error {
	return ignore(failed(key, a.bucket.Delete(ctx, key)), errMissing)
}

// list gives the objects under a prefix, in order.
func (a *Archive) list(ctx context.Context, prefix string) (objects []*blob.ListObject, _ error) {
	for listing := a.bucket.List(&blob.ListOptions{Prefix: prefix}); ; {
		object, err := listing.Next(ctx)
		if err == io.EOF { //nolint:errorlint // a wrapped one is a broken connection
			return objects, nil
		} else if err != nil {
			return nil, unstored(prefix, err)
		}
		objects = append(objects, object)
	}
}

// numbers gives the numbers that name the objects under a prefix, in order.
func (a *Archive) numbers(ctx context.Context, prefix string) (numbers []uint64, _ error) {
	objects, err := a.list(ctx, prefix)
	for _, object := range objects {
		var n uint64
		if _, err := fmt.Sscanf(object.Key, prefix+"%d", &n); err == nil && object.Key == numbered(prefix, n) {
			numbers = append(numbers, n)
		}
	}
	return numbers, err
}

func numbered(prefix string, n uint64) string { return fmt.Sprintf("%s%016d", prefix, n) }
