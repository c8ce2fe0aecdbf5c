package authority

import (
	"context"
	"strings"
	"time"

	"github.com/remit/remit/internal/authz/access"
	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/authz/keyring"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/secret"
	"github.com/remit/remit/internal/gen/meshv1"
	"github.com/remit/remit/internal/platform/mesh"
)

func (s *server) checkAndResolve(ctx context.Context, request *meshv1.APIToken) (*meshv1.Resolution, error) {
	check := s.checkToken
	if s.provider != nil && !strings.HasPrefix(request.Bearer, keyring.Prefix) {
		check = s.checkPerson
	}
	holder, caller, err := check(ctx, request)
	if err != nil {
		return nil, err
	}
	// Read last, so that it covers all that the answer was drawn from.
	caller.Sequence = s.Ledger.Sequence()
	resolution := &meshv1.Resolution{Caller: caller, EntityId: holder.Entity.GetId(), Namespace: holder.Namespace, Epoch: s.Ledger.Epoch()}
	if _, err := access.Namespace(holder, request.Namespace); err != nil {
		s.NoteRefusal(ctx, holder, request.Method, err)
		return nil, err
	}
	if refusal := access.Decide(holder, request.Method, access.Any{}).Err(); refusal == nil {
		resolution.Subject = string(mesh.PublicSubject(access.Service(request.Method), request.Method))
	} else {
		s.NoteRefusal(ctx, holder, request.Method, refusal)
	}
	resolution.Admin = access.Allows(holder, "DeleteEntity", access.Any{})
	if request.ListMethods {
		resolution.Methods = access.Methods(holder)
	}
	return resolution, nil
}

func (s *server) checkToken(ctx context.Context, request *meshv1.APIToken) (*grant.Grant, *meshv1.Caller, error) {
	claims, signed := s.keys.Ring().Verify(request.Bearer)
	if !signed { // before the barrier, so that a stranger cannot make the ledger work
		return nil, nil, fault.ErrUnauthenticated
	}
	if _, err := s.Ledger.Sync(ctx); err != nil {
		return nil, nil, err
	}
	holder := s.resolve(claims)
	if holder == nil {
		return nil, nil, fault.ErrUnauthenticated
	}
	return holder, &meshv1.Caller{GrantId: holder.ID, Generation: claims.Generation}, s.checkDerived(ctx, holder)
}

// resolve gives the live grant that verified claims prove, or nil.
func (s *server) resolve(claims keyring.Claims) *grant.Grant {
	g := s.Grants.Resolve(claims.GrantID, time.Now())
	if g == nil || claims.Epoch != s.Ledger.Epoch() {
		return nil
	}
	if _, ok := g.Accepts(claims.Generation, time.Now()); !ok {
		return nil
	}
	return g
}

func (s *server) sign(grantID string, generation uint32) secret.Text {
	return s.keys.Ring().Sign(keyring.Claims{GrantID: grantID, Epoch: s.Ledger.Epoch(), Generation: generation})
}

func (s *server) mintDCT(ctx context.Context, request *meshv1.MintDctRequest) (*meshv1.MintDctResponse, error) {
	if err := s.Ledger.Await(ctx, request.Sequence); err != nil {
		return nil, err
	}
	g := s.Grants.Resolve(request.EnvelopeId, time.Now())
	if g == nil || g.Envelope == nil {
		return nil, fault.ErrNotFound
	}
	if winner := g.Envelope.Winner; request.GrantId != g.ID && (winner == nil || request.GrantId != winner.ID) {
		return nil, fault.ErrNotFound
	}
	return &meshv1.MintDctResponse{Token: s.sign(g.ID, g.Generation()).Reveal()}, nil
}
