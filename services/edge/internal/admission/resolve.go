package admission

import (
	"errors"
	"time"
	"unicode/utf8"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/limit"
	"github.com/remit/remit/internal/base/turns"
	"github.com/remit/remit/internal/gen/meshv1"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/services/edge/internal/api"
)

// maxBearerBytes leaves room for an OIDC token with many groups.
const maxBearerBytes = 32 << 10

// classOf gives the slots that a method draws on. Revoking and cancelling have their own, since they must get through a
// flood to stop it. So do submissions, so that new runs cannot keep running ones from finishing.
func (c *Controller) classOf(m *api.Method) *turns.Pool {
	switch m.Name {
	case "Revoke", "DeleteEntity", "BlockPerson", "CancelRun":
		return c.urgent
	case "RunFlow", "RunFlowAndWait", "RunTask", "RunTaskAndWait":
		return c.submissions
	}
	return c.ordinary
}

// Sheds reports whether a new run would get ErrBusy, and counts it as refused if so. It never waits, and
// lets a transport turn a flood away before it has spent anything on each request.
func (c *Controller) Sheds(from Origin, m *api.Method) bool {
	if c.classOf(m) != c.submissions {
		return false
	}
	known := c.rates.find(keyOf(from.Bearer))
	if known == nil || c.submissions.Has(known.holder, 1) {
		return false
	}
	c.metrics.Request(from.Transport, m.Name, ErrBusy)
	return true
}

// resolve charges a request, gives it a slot, and asks authority where it may go.
func (c *Controller) resolve(r *Request, from Origin) (err error) {
	if from.Bearer == "" || len(from.Bearer) > maxBearerBytes || !utf8.ValidString(from.Bearer) {
		return fault.ErrUnauthenticated
	}
	if len(from.Namespace) > limit.NameBytes || !utf8.ValidString(from.Namespace) {
		return fault.Invalid("namespace", "must be text of at most %d bytes", limit.NameBytes)
	}
	key, authenticated := keyOf(from.Bearer), from.authentication.claim()
	if authenticated {
		r.reservation = from.authentication.reservation
	}
	known := c.rates.find(key)
	if err := c.charge(r, known, authenticated); err != nil {
		return err
	}
	if authenticated && from.authentication.method == r.method {
		r.resolution = from.authentication.resolution
		return nil
	}
	token := &meshv1.APIToken{Bearer: from.Bearer, Resource: from.Resource, Namespace: from.Namespace, Method: r.method.Name}
	token.ListMethods = r.class == c.authentications
	asked := time.Now()
	r.resolution, err = mesh.Call[meshv1.Resolution](r.ctx, c.mesh, token)
	c.metrics.Resolved(time.Since(asked))
	if err != nil {
		if errors.Is(err, fault.ErrUnauthenticated) {
			c.rates.forget(key) // or a dead token could go on spending its entity's allowance
		}
		return err
	}
	if r.elsewhere() && r.resolution.GetCaller().GetValidUntil() != nil { // an older authority gave a person their default grant
		return errChoiceIgnored
	}
	if caller := r.resolution.Caller; caller != nil {
		caller.OverMcp = from.Transport == MCP || from.Transport == A2A
	}
	if known != nil {
		known.admin.Store(r.resolution.Admin) // an entity's scope can change
		return nil
	}
	known = c.rates.learn(key, entity(r.resolution))
	known.admin.Store(r.resolution.Admin)
	return c.charge(r, known, authenticated)
}

// charge applies the rate limits and gives the request a slot. Tokens not yet seen to resolve count as
// one holder, which bounds a flood of bad ones.
//
// The token is charged first, so that one token's flood stops before it uses up its entity's allowance. Only ordinary
// requests and submissions are charged to the entity, so it can still revoke the tokens that used it up.
func (c *Controller) charge(r *Request, known *allowance, tokenPaid bool) error {
	if known == nil {
		return r.slot.take(r.class, turns.Holder{})
	}
	if !tokenPaid {
		if err := spend(known.token, "this token"); err != nil {
			return err
		}
	}
	if r.class == c.urgent && known.admin.Load() { // or the tokens that it would revoke could fill its namespace's share
		r.class = c.adminsUrgent
	}
	if r.class != c.ordinary && r.class != c.submissions {
		return r.slot.take(r.class, turns.Holder{Namespace: known.holder.Namespace, Member: known.key})
	}
	if err := spend(known.entity, "all of one entity's tokens"); err != nil {
		return err
	}
	return r.slot.take(r.class, known.holder)
}
