package flows

import (
	"bytes"
	"context"
	"crypto/sha256"
	"slices"

	"github.com/remit/remit/internal/authz/access"
	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/lang/plan"
	"github.com/remit/remit/internal/lang/policy"
	"github.com/remit/remit/internal/lang/schema"
	"github.com/remit/remit/pkg/remitv1"
)

// describe stores nothing. An author also learns whether the flow is within their authority.
func (r *Registry) describe(ctx context.Context, caller *grant.Grant, request *remitv1.PlanFlowRequest) (*remitv1.Plan, error) {
	namespace, err := access.Namespace(caller, request.Namespace)
	if err != nil {
		return nil, err
	}
	stored := r.storedAs(caller, namespace, request.Spec)
	p, err := r.Check(ctx, namespace, request.Spec)
	if err != nil && stored != nil {
		p, err = plan.Reopen(schema.For(ctx, namespace), request.Spec)
	}
	if err == nil && access.Allows(caller, "PutFlow", access.Any{}) {
		err = p.Authorize(caller)
	}
	if err != nil {
		return nil, err
	}
	rules, version, err := r.policyFor(namespace, request.Policy)
	if err != nil {
		return nil, err
	}
	described, drafted := p.Describe(), request.Policy != nil
	described.Warnings = r.warningsUnder(caller, namespace, p, rules)
	if err := p.Fit(described, rules, stored != nil); err != nil {
		return nil, err
	}
	in, labels := r.seenBy(caller, namespace, rules, drafted), r.deps.Labels.Of(caller, namespace)
	if stored != nil { // a person who has read it does not carry its labels, but its runs do
		labels = labels.Union(stored.Labels)
	}
	in.SpecLabels = labels.Names()
	if err := p.AddExposures(described, in); err != nil || rules == nil {
		return described, err
	}
	readable := drafted || access.Allows(caller, "GetPolicy", access.Any{})
	described.SourceGaps = p.SourceGaps(in, readable)
	if readable {
		described.Warnings = append(described.Warnings, p.PolicyWarnings(rules, r.visibleTo(caller, namespace))...)
		err = plan.AddPolicy(described, rules, version)
	}
	return described, err
}

func (r *Registry) policyFor(namespace string, draft *remitv1.Policy) (_ *policy.Policy, version uint32, _ error) {
	if draft == nil {
		return r.tools.Policy(namespace)
	}
	compiled, err := policy.Compile(draft)
	if fault.Reason(err) == fault.ReasonInvalid {
		problems := fault.ViolationsOf(err)
		for i := range problems {
			problems[i].Field = "policy." + problems[i].Field
		}
		err = fault.Violations(problems...)
	}
	return compiled, 0, err
}

// seenBy leaves out the tools that the caller does not hold. Under its own draft they do not even vouch, lest it probe for their names.
func (r *Registry) seenBy(caller *grant.Grant, namespace string, rules *policy.Policy, drafted bool) plan.Namespace {
	in := plan.Namespace{Policy: rules, Vouching: map[string]bool{}}
	in.Holds = func(tool string) bool { return access.Allows(caller, "ListTools", access.Tool(tool)) }
	for _, tool := range r.tools.Pinned(namespace) {
		held := in.Holds(tool.Name)
		if held {
			in.Tools = append(in.Tools, tool)
		}
		if (held || !drafted) && rules.HasVouches(tool.Name) {
			in.Vouching[tool.Server] = true
		}
	}
	return in
}

// storedAs gives the latest version that has this spec, if the caller may read it.
func (r *Registry) storedAs(caller *grant.Grant, namespace string, spec *remitv1.FlowSpec) *Version {
	versions := r.history(namespace, spec.GetName()).versions
	if len(versions) == 0 || !access.Allows(caller, "GetFlow", access.Flow(spec.GetName())) {
		return nil
	}
	data, err := Encode(spec)
	digest := sha256.Sum256(data)
	for _, v := range slices.Backward(versions) {
		if err == nil && bytes.Equal(v.Spec.GetDigest(), digest[:]) {
			return v
		}
	}
	return nil
}
