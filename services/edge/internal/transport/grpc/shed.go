package grpc

import (
	"context"
	"path"

	"google.golang.org/grpc/tap"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/services/edge/internal/admission"
	"github.com/remit/remit/services/edge/internal/api"
)

// shedding refuses new runs as their headers are read, while there is no slot for them. That spares each a stream and a goroutine.
func shedding(control *admission.Controller, next tap.ServerInHandle) tap.ServerInHandle {
	busy := fault.Status(admission.ErrBusy).Err()
	return func(ctx context.Context, info *tap.Info) (context.Context, error) {
		m, authorization := api.Lookup(path.Base(info.FullMethodName)), info.Header["authorization"]
		if m != nil && len(authorization) > 0 && control.Sheds(admission.Origin{Transport: "grpc", Bearer: admission.Bearer(authorization[0])}, m) {
			return nil, busy
		}
		return next(ctx, info)
	}
}
