package main

import (
	"flag"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/gen/meshv1"
	"github.com/remit/remit/internal/grant"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/ledger"
	"github.com/remit/remit/internal/mesh"
	"github.com/remit/remit/pkg/remitv1"
)

func resolveCommand(flags *flag.FlagSet) func(*bench) error {
	few, many := flags.Int("few", 100, "live grants"), flags.Int("many", 100_000, "live grants")
	calls := flags.Int("calls", 10_000, "calls to time with each")
	return func(b *bench) error {
		var trials []trial
		for _, grants := range []int{*many, *few} {
			p, err := b.plant()
			if err != nil {
				return err
			}
			top, err := p.tree(grants)
			if err != nil {
				return err
			}
			trials = append(trials, timed(func() error {
				_, err := mesh.Call[meshv1.Resolution](b.ctx, p.mesh, &meshv1.APIToken{Bearer: top.Token, Method: "WhoAmI"})
				return err
			}))
		}
		times, err := interleave(*calls, trials...)
		if err == nil {
			compare(fmt.Sprintf("CheckAndResolve with %d live grants, against %d", *many, *few), "ms", times[0], times[1], atMost(1.2))
		}
		return err
	}
}

// planter writes trees of grants straight into a gateway's ledger, thousands to a commit.
type planter struct {
	*gateway
	mesh   *mesh.Conn
	ledger *ledger.Ledger
	head   ledger.Head
}

func (b *bench) plant() (*planter, error) {
	g, err := b.start(shape{})
	if err != nil {
		return nil, err
	}
	nc, err := g.dial()
	if err != nil {
		return nil, err
	}
	p := &planter{gateway: g}
	if p.mesh, err = mesh.Join(nc, "bench", slog.Default()); err == nil {
		p.ledger, err = ledger.Open(b.ctx, nc, slog.Default())
	}
	return p, err
}

func (g *gateway) derive(scope *remitv1.Scope) (*remitv1.Credential, error) {
	return g.operator().DeriveToken(g.ctx, &remitv1.DeriveTokenRequest{Scope: scope})
}

// tree gives a token with this many grants below it, ten to a parent.
func (p *planter) tree(descendants int) (*remitv1.Credential, error) {
	top, err := p.derive(&remitv1.Scope{})
	if err != nil {
		return nil, err
	}
	for commit, err := range p.ledger.Read(p.ctx, grant.DefaultNamespace, ledger.AuthorityTopic, p.head.Sequence) {
		if err != nil {
			return nil, err
		}
		p.head = commit.Head()
	}
	grants, events := []string{top.GrantId}, []*ledgerv1.Event{}
	for i := range descendants {
		derived := &ledgerv1.TokenDerived{GrantId: ids.New("grt"), ParentId: grants[i/10], Scope: &remitv1.Scope{}}
		grants, events = append(grants, derived.GrantId), append(events, &ledgerv1.Event{Body: &ledgerv1.Event_TokenDerived{TokenDerived: derived}})
	}
	for batch := range slices.Chunk(events, 2000) {
		draft := ledger.Draft{Entry: ledger.Entry{Events: batch}, Namespace: grant.DefaultNamespace, Topic: ledger.AuthorityTopic, After: p.head, Time: time.Now()}
		commit, err := p.ledger.Append(p.ctx, draft)
		if err != nil {
			return nil, err
		}
		p.head = commit.Head()
	}
	if _, err := p.operator().ListGrants(p.ctx, &remitv1.ListGrantsRequest{Under: grants[descendants], PageSize: 1}); err != nil {
		return nil, fmt.Errorf("find the last of the grants: %w", err)
	}
	_, err = p.derive(&remitv1.Scope{}) // a barrier's cost depends on the last commit's size
	return top, err
}
