// Package flows is the versioned, append-only flow registry.
package flows

import (
	"context"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/remit/remit/internal/base/turns"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/lang/label"
	"github.com/remit/remit/internal/lang/plan"
	"github.com/remit/remit/internal/lang/schema"
	"github.com/remit/remit/internal/platform/service"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/store/payload"
	"github.com/remit/remit/pkg/remitv1"
)

// keptPlans is how many compiled specs are shared between runs.
const keptPlans = 128

// Registry is a view of the stored flows, and their handlers.
type Registry struct {
	deps    *service.Deps
	plans   *lru.Cache[string, *plan.Plan] // by digest
	tools   Tools
	large   *turns.Gate
	opening singleflight.Group

	mu    sync.RWMutex
	flows map[named]history
}

type named struct{ namespace, name string }

// history is a flow's versions since it was last deleted. Numbers are never reused.
type history struct {
	versions []*Version
	last     uint32
}

// Version is one stored version of a flow.
type Version struct {
	*ledgerv1.FlowStored
	// Labels are those that its author carried.
	Labels            label.Set
	namespace, author string
	at                *timestamppb.Timestamp
	// inline is the spec, unless that is in the payload store.
	inline []byte
}

// New makes an empty registry. It needs Apply as a ledger view.
func New(deps *service.Deps) *Registry {
	plans, _ := lru.New[string, *plan.Plan](keptPlans) // fails only for a size below 1
	return &Registry{deps: deps, plans: plans, large: &turns.Gate{Each: 1, All: 2}, flows: map[named]history{}}
}

// Apply is the registry's ledger view.
func (r *Registry) Apply(commit *ledger.Commit) {
	for _, event := range commit.Events {
		if stored := event.GetFlowStored(); stored != nil {
			version := &Version{stored, event.Labels, commit.Namespace, event.Actor.GetName(), commit.Time, commit.Inline(stored.Spec.GetDigest())}
			r.change(named{commit.Namespace, stored.Name}, func(h history) history { return history{append(h.versions, version), stored.Version} })
		}
		if deleted := event.GetFlowDeleted(); deleted != nil {
			r.change(named{commit.Namespace, deleted.Name}, func(h history) history { return history{last: h.last} })
		}
	}
}

func (r *Registry) change(flow named, to func(history) history) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.flows[flow] = to(r.flows[flow])
}

func (r *Registry) history(namespace, name string) history {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.flows[named{namespace, name}]
}

// Find gives a version of a flow, or for 0 the latest. It gives nil if there is none.
func (r *Registry) Find(namespace, name string, version uint32) *Version {
	return r.history(namespace, name).find(version)
}

func (h history) find(version uint32) *Version {
	if version == 0 {
		version = h.last
	}
	if version > h.last || int(h.last-version) >= len(h.versions) {
		return nil
	}
	return h.versions[len(h.versions)-1-int(h.last-version)]
}

// Inline gives the spec's bytes if they rode in its commit.
func (v *Version) Inline([]byte) []byte { return v.inline }

// Spec reads a stored spec.
func (r *Registry) Spec(ctx context.Context, ref *ledgerv1.Payload, inline func(digest []byte) []byte) (*remitv1.FlowSpec, error) {
	data, err := r.deps.Payloads.Load(ctx, ref, inline)
	if err != nil {
		return nil, err
	}
	spec := &remitv1.FlowSpec{}
	return spec, proto.Unmarshal(data, spec)
}

// Compile gives the plan of a stored spec. The work is shared and outlives ctx, so a flow that compiles slowly can still be run.
func (r *Registry) Compile(ctx context.Context, namespace string, ref *ledgerv1.Payload, inline func(digest []byte) []byte) (*plan.Plan, error) {
	if p, ok := r.plans.Get(string(ref.Digest)); ok {
		return p, nil
	}
	spec, err := r.Spec(ctx, ref, inline)
	if err != nil {
		return nil, err
	}
	opened, err, _ := r.opening.Do(namespace+" "+string(ref.Digest), func() (any, error) {
		p, err := plan.Reopen(schema.For(context.WithoutCancel(ctx), namespace), spec)
		if err == nil && !payload.Salted(ref) {
			r.plans.Add(string(ref.Digest), p)
		}
		return p, err
	})
	p, _ := opened.(*plan.Plan)
	return p, err
}

// Encode gives the same bytes for the same message.
func Encode(m proto.Message) ([]byte, error) {
	return proto.MarshalOptions{Deterministic: true}.Marshal(m)
}

func (v *Version) show() *remitv1.Flow {
	return &remitv1.Flow{
		Name: v.Name, Version: v.Version, Namespace: v.namespace, Description: v.Description,
		Digest: payload.Digest(v.Spec.GetDigest()), Author: v.author, StoredAt: v.at,
	}
}

// Blob gives the spec for a run to keep. One in the payload store is shared, not copied.
func (v *Version) Blob() payload.Blob { return payload.Blob{Ref: v.Spec, Data: v.inline} }
