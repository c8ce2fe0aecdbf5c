package flows

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/remit/remit/internal/authz/access"
	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/hint"
	"github.com/remit/remit/internal/base/ids"
	"github.com/remit/remit/internal/base/limit"
	"github.com/remit/remit/internal/base/page"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/lang/label"
	"github.com/remit/remit/internal/lang/plan"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/internal/platform/service"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/store/payload"
	"github.com/remit/remit/pkg/remitv1"
)

// Register adds the registry's methods to the service.
func (r *Registry) Register(tools Tools) {
	r.tools = tools
	service.Handle(r.deps, remitv1.FlowService_PutFlow_FullMethodName, mesh.Quick, r.put)
	service.Handle(r.deps, remitv1.FlowService_ListFlows_FullMethodName, mesh.Quick, r.list)
	service.Handle(r.deps, remitv1.FlowService_GetFlow_FullMethodName, mesh.Quick, r.get)
	service.Handle(r.deps, remitv1.FlowService_DeleteFlow_FullMethodName, mesh.Quick, r.delete)
	service.Handle(r.deps, remitv1.FlowService_PlanFlow_FullMethodName, mesh.Quick, r.describe)
	service.Handle(r.deps, remitv1.FlowService_PlanDraft_FullMethodName, mesh.Quick, r.describe)
}

func (r *Registry) put(ctx context.Context, caller *grant.Grant, request *remitv1.PutFlowRequest) (*remitv1.Flow, error) {
	namespace, err := access.Namespace(caller, request.Namespace)
	if err != nil {
		return nil, err
	}
	allowed := service.Unchanged(ctx)
	p, err := r.Check(ctx, namespace, request.Spec)
	if err != nil {
		return nil, err
	}
	name := p.Spec.Name
	if name == "" {
		return nil, fault.Invalid("name", "is required to store a flow%sadd one, as in name: triage", hint.Mark)
	}
	if err := access.Decide(caller, "PutFlow", access.Flow(name)).Err(); err != nil {
		return nil, err
	}
	if err := p.Authorize(caller); err != nil {
		return nil, err
	}
	if err := r.checkPolicy(namespace, p); err != nil {
		return nil, err
	}
	data, err := Encode(request.Spec)
	if err != nil {
		return nil, err
	}
	blob := payload.Seal(ids.Derive("flw", namespace, name), data, nil)
	ledger.MarkSpec(blob.Ref, request.Spec)
	attachments, err := r.deps.Payloads.Save(ctx, blob)
	if err != nil {
		return nil, err
	}
	var (
		version uint32
		labels  label.Set
	)
	_, err = r.deps.Ledger.WriteIf(ctx, namespace, ledger.Topic("flow", name), allowed, func() (ledger.Entry, error) {
		h := r.history(namespace, name)
		latest := h.find(0)
		if err := expect(latest, request.ExpectedVersion); err != nil {
			return ledger.Entry{}, err
		}
		labels = r.deps.Labels.Of(caller, namespace).Via(label.Flow(name))
		if latest != nil && bytes.Equal(latest.Spec.Digest, blob.Ref.Digest) && slices.Equal(latest.Labels.Names(), labels.Names()) {
			version = latest.Version
			return ledger.Entry{}, nil
		}
		version = h.last + 1
		event := &ledgerv1.FlowStored{Name: name, Version: version, Description: limit.Note(p.Spec.Description), Spec: blob.Ref}
		stored := &ledgerv1.Event{Actor: caller.Actor(), Labels: labels, Body: &ledgerv1.Event_FlowStored{FlowStored: event}}
		return ledger.Entry{Attachments: attachments, Events: []*ledgerv1.Event{stored}}, nil
	})
	if err != nil {
		return nil, err
	}
	flow := &remitv1.Flow{Name: name, Version: version, Namespace: namespace} // if it is deleted already
	if stored := r.Find(namespace, name, version); stored != nil {
		flow = stored.show()
	}
	flow.Warnings = append(labelWarnings(labels), r.Warnings(caller, namespace, p)...)
	return flow, nil
}

func (r *Registry) checkPolicy(namespace string, p *plan.Plan) error {
	stored, _, err := r.tools.Policy(namespace)
	if err != nil {
		return err
	}
	return cmp.Or(p.CheckLabels(stored), p.CheckClearable(stored))
}

// CheckLabels refuses to run a flow that spells a label otherwise than the namespace's policy does.
func (r *Registry) CheckLabels(namespace string, p *plan.Plan) error {
	stored, _, _ := r.tools.Policy(namespace) // under one that does not compile, no call is sent
	return p.CheckLabels(stored)
}

func expect(latest *Version, expected *uint32) error {
	switch {
	case expected == nil || latest == nil && *expected == 0 || latest != nil && latest.Version == *expected:
		return nil
	case latest == nil:
		return fault.Conflict("VERSION_MISMATCH", "expected version %d, but there is no such flow", *expected)
	}
	return fault.Conflict("VERSION_MISMATCH", "expected version %d, but the latest is %d", *expected, latest.Version)
}

func (r *Registry) list(ctx context.Context, caller *grant.Grant, request *remitv1.ListFlowsRequest) (*remitv1.ListFlowsResponse, error) {
	listing, err := access.List(caller, request)
	if err != nil {
		return nil, err
	}
	var visible []*Version
	r.mu.RLock()
	for flow, h := range r.flows {
		if latest := h.find(0); latest != nil && listing.Has(flow.namespace) && access.Allows(caller, "ListFlows", access.Flow(flow.name)) {
			visible = append(visible, latest)
		}
	}
	r.mu.RUnlock()
	reply := &remitv1.ListFlowsResponse{}
	key := func(v *Version) string { return listing.Key(v.namespace, v.Name) }
	if visible, reply.NextPageToken, err = page.Cut(request, visible, key); err != nil {
		return nil, err
	}
	labels := map[string]label.Set{}
	for _, version := range visible {
		reply.Flows, labels[version.namespace] = append(reply.Flows, version.show()), labels[version.namespace].Union(version.Labels)
	}
	for namespace, labels := range labels {
		if err := r.deps.LabelReader(ctx, caller, namespace, labels); err != nil {
			return nil, err
		}
	}
	return reply, nil
}

func (r *Registry) get(ctx context.Context, caller *grant.Grant, request *remitv1.GetFlowRequest) (*remitv1.Flow, error) {
	namespace, err := access.Namespace(caller, request.Namespace)
	if err != nil {
		return nil, err
	}
	if err := access.Decide(caller, "GetFlow", access.Flow(request.Name)).Err(); err != nil {
		return nil, err
	}
	version := r.Find(namespace, request.Name, request.Version)
	if version == nil {
		return nil, fault.ErrNotFound
	}
	if err := r.deps.LabelReader(ctx, caller, namespace, version.Labels); err != nil {
		return nil, err
	}
	flow := version.show()
	flow.Spec, err = r.Spec(ctx, version.Spec, version.Inline)
	return flow, err
}

func (r *Registry) delete(ctx context.Context, caller *grant.Grant, request *remitv1.DeleteFlowRequest) (*remitv1.Flow, error) {
	namespace, err := access.Namespace(caller, request.Namespace)
	if err != nil {
		return nil, err
	}
	if err := access.Decide(caller, "DeleteFlow", access.Flow(request.Name)).Err(); err != nil {
		return nil, err
	}
	latest := r.Find(namespace, request.Name, 0)
	if latest == nil {
		return nil, fault.ErrNotFound
	}
	_, err = r.deps.Ledger.WriteIf(ctx, namespace, ledger.Topic("flow", request.Name), service.Unchanged(ctx), func() (ledger.Entry, error) {
		if latest = r.Find(namespace, request.Name, 0); latest == nil {
			return ledger.Entry{}, fault.ErrNotFound
		}
		deleted := &ledgerv1.Event_FlowDeleted{FlowDeleted: &ledgerv1.FlowDeleted{Name: request.Name}}
		return ledger.Entry{Events: []*ledgerv1.Event{{Actor: caller.Actor(), Body: deleted}}}, expect(latest, request.ExpectedVersion)
	})
	if err != nil {
		return nil, err
	}
	if r.deps.LabelReader(ctx, caller, namespace, latest.Labels) != nil { // it is deleted even so
		return &remitv1.Flow{Name: request.Name, Version: latest.Version, Namespace: namespace}, nil //nolint:nilerr // the reply leaves out what the author wrote
	}
	return latest.show(), nil
}
