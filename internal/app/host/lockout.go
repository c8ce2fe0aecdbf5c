package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/authz/keyring"
	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/platform/service"
)

// Lockout is a live token that retiring a key would end.
type Lockout struct {
	Namespace string `json:"namespace"`
	Holder    string `json:"holder"`
	// Kind is its grant's, or "grace" for an entity's replaced token.
	Kind    string `json:"kind"`
	GrantID string `json:"grant_id"`
	// Certain is false if the ledger does not say which key signed it.
	Certain bool `json:"certain"`
}

// Lockouts reads the ledger, and lists the live tokens that a key signed or may have. at is its place among the ring's keys.
func Lockouts(ctx context.Context, cfg *config.Config, log *slog.Logger, ring *keyring.Ring, at int) (found []Lockout, err error) {
	dial, release, err := Attach(ctx, cfg, log)
	if err != nil {
		return nil, err
	}
	defer release()
	reading, done := context.WithCancel(ctx)
	defer done()
	read := func(ctx context.Context, deps *service.Deps) error {
		if err := deps.Follow(ctx); err != nil {
			return err
		}
		if !deps.Grants.Has(ring.OperatorGrant()) {
			return fmt.Errorf("the keys in %s belong to another ledger", cfg.Data)
		}
		saved, _ := os.ReadFile(filepath.Join(cfg.Data, keyring.OperatorTokenFile)) // without it, the ledger's word stands
		found = lockouts(deps.Grants.Grants(time.Now()), ring, at, strings.TrimSpace(string(saved)))
		done()
		return nil
	}
	err = runBesideAuthority(reading, cfg, log, dial, read)
	if found == nil {
		return nil, cmp.Or(err, ctx.Err(), errors.New("the ledger was not read"))
	}
	return found, nil
}

func lockouts(live []*grant.Grant, ring *keyring.Ring, at int, operatorToken string) []Lockout {
	found, keys := []Lockout{}, ring.Keys()
	for _, g := range live {
		// Runs and hosted agents have no token, and people bring the provider's.
		if g.Kind == grant.KindRun || g.Envelope != nil && g.Envelope.Winner == nil || g.Kind == grant.KindEntity && g.Entity.GetIssuer() != "" {
			continue
		}
		add := func(kind string, token grant.Token) {
			if may, certain := signed(keys, at, token, g.Envelope != nil); may {
				found = append(found, Lockout{g.ShownNamespace(), g.Holder().GetName(), kind, g.ID, certain})
			}
		}
		token := g.Token()
		if claims, ok := ring.Verify(operatorToken); ok && claims.GrantID == g.ID && claims.Generation == token.Generation {
			token.Key = keyring.Signer(operatorToken) // `key recover` signs it again with no new generation
		}
		add(g.Kind, token)
		if old := token.Previous; old != nil && time.Now().Before(old.Until) {
			add("grace", *old)
		}
	}
	slices.SortFunc(found, func(a, b Lockout) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Holder, b.Holder), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.GrantID, b.GrantID))
	})
	return found
}

// signed says whether a key may have signed a token, and whether it surely did. The ledger names no key for a DCT, for
// a token of an earlier release, or while the file has only one key or no changes. Their times tell what they can.
func signed(keys []keyring.Key, at int, token grant.Token, isDCT bool) (may, certain bool) {
	switch {
	case token.Key != "":
		return token.Key == keys[at].ID, true
	case !token.Issued.Before(keys[at+1].Created):
		return !isDCT, false
	case !token.Issued.Before(keys[at].Created):
		return true, at == 0 || isDCT
	default: // a DCT is signed again whenever its agent reconnects
		return at == 0 || isDCT, false
	}
}
