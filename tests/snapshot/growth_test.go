package snapshot_test

import (
	"fmt"
	"testing"

	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/tests/internal/must"
)

func TestASnapshotDoesNotGrowWithGrantsThatHaveEnded(t *testing.T) {
	dir, made := t.TempDir(), 0
	size := func(more int) int64 {
		g := start(t, dir)
		for range more {
			made++
			name := fmt.Sprint("agent-", made)
			g.entity(name, "agent", `{"actions": ["run"], "flows": ["*"]}`)
			rotated := must.Get(g.RotateEntity(g.ctx, &remitv1.RotateEntityRequest{Name: name}))
			derived := must.Get(g.WithToken(rotated.Token).DeriveToken(g.ctx, &remitv1.DeriveTokenRequest{Scope: parse(&remitv1.Scope{}, `{"actions": ["run"]}`)}))
			must.Get(g.Revoke(g.ctx, &remitv1.RevokeRequest{Id: derived.GrantId}))
			must.Get(g.DeleteEntity(g.ctx, &remitv1.DeleteEntityRequest{Name: name}))
		}
		must.Get(0, g.Stop())
		g = start(t, dir)
		must.Get(0, g.Stop())
		return g.resumed.Load()
	}
	if few, many := size(2), size(30); few == 0 || many-few >= 30*28 {
		t.Errorf("30 more entities and tokens took the snapshot from %d bytes to %d", few, many)
	}
}
