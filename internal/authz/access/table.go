package access

import (
	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/lang/scope"
)

// A row says which service answers a method, which tokens may use it, and how each kind of resource is checked.
type row struct {
	service string
	tokens  tokens
	checks  []check
}

const (
	authority  = "authority"
	bidding    = "bidding"
	execution  = "execution"
	monitoring = "monitoring"
)

// In a row, with(...) lists the actions of which an API token needs one, envelope(...) names the permission that a
// DCT needs, and each on(...) is the rule for one type of resource. The rules are in grants.go, names.go, runs.go, held.go and namespaces.go.
var table = map[string]row{
	"WhoAmI":        method(authority, everyone),
	"DeriveToken":   method(authority, apiTokens),
	"CreateEntity":  method(authority, with(scope.Admin), on(operates)),
	"ListEntities":  method(authority, with(scope.Admin)),
	"DeleteEntity":  method(authority, with(scope.Admin), on(oversees)),
	"RotateEntity":  method(authority, apiTokens, on(mayHoldTokenOf)),
	"UpdateEntity":  method(authority, with(scope.Admin), on(mayHoldTokenOf)),
	"PutGroup":      method(authority, with(scope.Admin)),
	"ListGroups":    method(authority, with(scope.Admin)),
	"DeleteGroup":   method(authority, with(scope.Admin)),
	"ListGrants":    method(authority, apiTokens, on(oversees)),
	"Revoke":        method(authority, everyone, on(oversees)),
	"BlockPerson":   method(authority, with(scope.Admin)),
	"UnblockPerson": method(authority, with(scope.Admin)),
	"ListBlocks":    method(authority, with(scope.Admin)),
	"CreateChannel": method(authority, with(scope.Admin), on(holdsChannel)),
	"ListChannels":  method(authority, apiTokens, on(holdsChannel)),

	"ListNamespaces": method(authority, apiTokens, on(seesNamespace), on(countsAll)),

	"ListAgents": method(bidding, with(scope.Admin, scope.Author, scope.Run, scope.Observe, scope.Bid), on(seesAgent), on(seesAgents)),
	"StreamFeed": method(bidding, with(scope.Bid, scope.Verify)),
	"PlaceBid":   method(bidding, with(scope.Bid), on(mayBid)),

	"PutFlow":    method(execution, with(scope.Author), on(holdsFlow)),
	"DeleteFlow": method(execution, with(scope.Author), on(holdsFlow)),
	"ListFlows":  method(execution, with(scope.Author, scope.Run, scope.Observe), on(holdsFlow)),
	"GetFlow":    method(execution, with(scope.Author, scope.Run, scope.Observe), on(holdsFlow)),
	"PlanDraft":  plans,
	"PlanFlow":   plans,

	"RunFlow":        submit,
	"RunFlowAndWait": submit,
	"RunTask":        submit,
	"RunTaskAndWait": submit,
	"GetRun":         method(execution, with(scope.Run, scope.Observe), on(readsRun)),
	"CancelRun":      method(execution, with(scope.Run, scope.Admin), on(cancelsRun)),
	"RetryRun":       method(execution, with(scope.Run), on(readsRun)),
	"GetTask":        method(execution, with(scope.Run, scope.Observe, scope.Verify).orEnvelope(grant.Delegation), on(readsTask), on(readsHistory), on(readsAttempts)),
	"GetArtifact":    method(execution, with(scope.Run, scope.Observe, scope.Verify).orEnvelope(grant.Delegation), on(readsArtifact), on(judges), on(readsAttempts)),
	"Verify":         method(execution, with(scope.Verify).orEnvelope(grant.Results), on(validates), on(judges), on(givesVerdict)),

	"GetAssignment":  method(execution, envelope(grant.Delegation), on(holdsTask)),
	"Delegate":       method(execution, envelope(grant.Delegation), on(holdsTask)),
	"SubmitResult":   method(execution, envelope(grant.Results), on(holdsTask)),
	"FailTask":       method(execution, envelope(grant.Results), on(holdsTask)),
	"ReportProgress": method(execution, envelope(grant.Monitoring), on(holdsTask)),

	"Publish":       method(execution, apiTokens, on(publishes)),
	"StreamChannel": method(execution, apiTokens, on(subscribes)),

	"PutPolicy":    method(execution, with(scope.Govern)),
	"ReplayPolicy": method(execution, with(scope.Govern)),
	"Unlabel":      method(execution, with(scope.Govern)),
	"GetPolicy":    method(execution, with(scope.Govern, scope.Admin, scope.Author, scope.Audit)),

	"ListTools": method(execution, tokens(apiTokens).orEnvelope(grant.ToolAccess), on(seesTool)),
	"PinTool":   method(execution, with(scope.Admin), on(holdsTool)),

	"StreamToolChanges": method(execution, tokens(apiTokens).orEnvelope(grant.ToolAccess)),

	// Execution records the calls that it refuses, so every token reaches it.
	"CallTool":       method(execution, everyone, on(calls)),
	"StreamToolCall": method(execution, everyone, on(calls)),
	"ListHeldCalls":  method(execution, with(scope.Run, scope.Observe, scope.Verify, scope.Admin), on(seesHeldCall), on(seesPastCall)),
	"DecideCall":     method(execution, with(scope.Verify), on(decidesCall)),

	// The handlers let only a person connect, in person.
	"BeginConnection":  method(execution, apiTokens),
	"FinishConnection": method(execution, apiTokens),
	"ListConnections":  method(execution, apiTokens, on(seesConnection)),
	"EndConnection":    method(execution, apiTokens, on(endsConnection)),

	"ListRuns":     method(monitoring, with(scope.Run, scope.Observe), on(readsRun)),
	"StreamEvents": method(monitoring, with(scope.Run, scope.Observe), on(readsRun), on(readsAttempts)),
	// Without verify, the list is empty, unless an admin asks for all that waits.
	"ListApprovals": method(monitoring, with(scope.Run, scope.Observe, scope.Verify, scope.Admin), on(hasInbox), on(givesVerdict), on(seesWaiting)),
	"GetCheckpoint": method(monitoring, with(scope.Audit)),
	"ExportAudit":   method(monitoring, with(scope.Audit), on(holdsFlow), on(auditsRun)),
	"StreamAudit":   method(monitoring, with(scope.Audit), on(holdsFlow), on(auditsRun)),
	"SearchAudit":   method(monitoring, with(scope.Audit), on(holdsFlow), on(auditsRun)),

	"Erase": method(execution, with(scope.Admin), on(erasesRun), on(holdsTool)),
}

var (
	submit = method(execution, with(scope.Run), on(holdsFlow), on(writesFlows))
	plans  = method(execution, with(scope.Author, scope.Run, scope.Govern, scope.Admin, scope.Audit))
)

func method(service string, tokens tokens, checks ...check) row { return row{service, tokens, checks} }

// tokens says which tokens may use a method. An API token is any but a DCT, which is an envelope's.
type tokens func(*grant.Grant) Decision

func everyone(*grant.Grant) Decision { return allow }

func apiTokens(g *grant.Grant) Decision { return require(g, RuleMethod, g.Envelope == nil) }

// with allows an API token that holds any one of the actions.
func with(actions ...string) tokens {
	return func(g *grant.Grant) Decision { return all(apiTokens(g), may(g, actions...)) }
}

// envelope allows an envelope while it retains a permission.
func envelope(permission string) tokens {
	return func(g *grant.Grant) Decision {
		return all(require(g, RuleMethod, g.Envelope != nil), retains(g, permission))
	}
}

func (t tokens) orEnvelope(permission string) tokens {
	return func(g *grant.Grant) Decision {
		if g.Envelope != nil {
			return retains(g, permission)
		}
		return t(g)
	}
}

// A check decides about one kind of resource.
type check func(*grant.Grant, Resource) (_ Decision, applies bool)

func on[R Resource](rule func(*grant.Grant, R) Decision) check {
	return func(g *grant.Grant, resource Resource) (Decision, bool) {
		if r, applies := resource.(R); applies {
			return rule(g, r), true
		}
		return Decision{}, false
	}
}
