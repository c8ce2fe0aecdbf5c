package admission

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/remit/remit/internal/gen/meshv1"
	"github.com/remit/remit/services/edge/internal/api"
)

// Caller is a token that was authenticated before the transport knew which method it would call.
type Caller struct {
	// Origin carries the authentication. The first request made with it is not charged to the token again and, if it calls the
	// expected method, is not resolved again. So use it only for the request at hand.
	Origin
	control *Controller
}

type authentication struct {
	method     *api.Method
	resolution *meshv1.Resolution
	// reservation is for the body that was read. It passes to whoever claims the authentication.
	reservation reservation
	claimed     atomic.Bool
}

func (a *authentication) claim() bool { return a != nil && !a.claimed.Swap(true) }

// Authenticate charges a token and resolves it for the method that it is expected to call. Then read, which may be nil, runs
// while the request still holds its slot; what it reserves lasts until the first request ends, or Done. Metrics and spans name this step "Greet".
func (c *Controller) Authenticate(ctx context.Context, from Origin, expected *api.Method, read func(*Request) error) (*Caller, error) {
	err := c.handle(ctx, from, "Greet", &Request{control: c, method: expected, class: c.authentications}, func(r *Request) error {
		from.authentication = &authentication{method: expected, resolution: r.resolution}
		if read == nil {
			return nil
		}
		err := read(r)
		if err == nil {
			from.authentication.reservation, r.reservation = r.reservation, reservation{}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return &Caller{from, c}, nil
}

// Done gives back the room for the body, if no request was made with it.
func (c *Caller) Done() {
	if c.authentication.reservation.bytes > 0 && c.authentication.claim() {
		kept := c.authentication.reservation
		kept.release()
	}
}

// May reports whether the token could call a method when it was authenticated.
func (c *Caller) May(method string) bool {
	return slices.Contains(c.authentication.resolution.Methods, method)
}

// GrantKey names the grant that the token resolved to. It changes with the ledger's epoch, since a loss may have hidden a revocation.
func (c *Caller) GrantKey() string {
	resolution := c.authentication.resolution
	return fmt.Sprint(resolution.GetCaller().GetGrantId(), "/", resolution.GetEpoch())
}

// Key gives a hash that identifies the token, in the namespace that it chose, and is safe to keep.
func (c *Caller) Key() string { return keyOf(strings.ToLower(c.Namespace) + " " + c.Bearer) }

// TakeConnectionSlot holds a slot for a connection or a session, until release is called.
func (c *Caller) TakeConnectionSlot() (release func(), err error) {
	var held slot
	return held.release, held.take(c.control.connections, entity(c.authentication.resolution))
}
