package service

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/ids"
	"github.com/remit/remit/internal/platform/mesh"
)

// alike has every 404 for a run cost one look in the archive, and fail if that does. A run is known to be
// missing only after such a look, so a slow or absent archive would otherwise tell it from one that is forbidden.
func (d *Deps) alike(ctx context.Context, run string, began time.Time, answer error) error {
	if readsRuns := d.name == mesh.Execution || d.name == mesh.Monitoring; !readsRuns || run == "" || !errors.Is(answer, fault.ErrNotFound) {
		return answer
	}
	return cmp.Or(d.Ledger.SeekRun(ctx, run, began), answer)
}

// runIn gives the first run that a request names, by its own id or by a task's.
func runIn(request protoreflect.Message) string {
	fields := request.Descriptor().Fields()
	for i := range fields.Len() {
		if field := fields.Get(i); field.Kind() == protoreflect.StringKind && !field.IsList() {
			if id, _, _ := strings.Cut(request.Get(field).String(), "."); ids.Is("run", id) {
				return id
			}
		}
	}
	return ""
}
