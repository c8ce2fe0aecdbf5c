package audit

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/lang/label"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/store/payload"
)

// rememberedGrants bounds each of a timeline's memories.
const rememberedGrants = 32 << 10

// Action is who did what, under whose authority. Its text is users', and not yet safe for a terminal.
type Action struct {
	Index     int64     `json:"index"`
	Time      time.Time `json:"time"`
	Namespace string    `json:"namespace"`
	Actor     string    `json:"actor"`
	Type      string    `json:"type"`
	Run       string    `json:"run,omitempty"`
	Task      string    `json:"task,omitempty"`
	Detail    string    `json:"detail,omitempty"`
	Grant     string    `json:"grant_id"`
	// Authority is the chain that ends in Grant, such as `alice > run of triage >
	// envelope of scorer`. It is empty for a grant that has been forgotten.
	Authority string `json:"authority,omitempty"`
}

// Timeline turns commits into actions. It forgets the grants that have gone unused the longest.
type Timeline struct {
	// The many grants of runs must not push out the few of entities.
	tokens, runs *simplelru.LRU[string, string]
}

// NewTimeline starts at the beginning of an export.
func NewTimeline() *Timeline {
	tokens, _ := simplelru.NewLRU[string, string](rememberedGrants, nil) // fails only for no size
	runs, _ := simplelru.NewLRU[string, string](rememberedGrants, nil)
	return &Timeline{tokens, runs}
}

// Add gives a commit's actions. It must be shown every commit, in order.
func (s *Timeline) Add(index int64, commit *ledger.Commit) []Action {
	run, _ := commit.Run()
	actions := make([]Action, len(commit.Events))
	for i, event := range commit.Events {
		s.learn(run, event)
		actions[i] = Action{
			Index: index, Time: commit.Time.AsTime(), Namespace: commit.Namespace, Actor: event.Actor.GetName(),
			Type: ledger.EventType(event), Run: run, Task: event.Task, Detail: Detail(commit, event, s.authority),
			Grant: event.Actor.GetGrantId(), Authority: s.authority(event.Actor.GetGrantId()),
		}
		if event.Cause != "" {
			actions[i].Detail = strings.TrimSpace(actions[i].Detail + " (" + event.Cause + ")")
		}
	}
	return actions
}

func (s *Timeline) learn(run string, event *ledgerv1.Event) {
	below := func(parent, link string) string { return cmp.Or(s.authority(parent), parent) + " > " + link }
	if e := event.GetEntityRegistered(); e != nil {
		s.tokens.Add(e.GrantId, e.Entity.GetName())
	} else if e := event.GetScopeChanged(); e.GetEntity() != nil {
		s.tokens.Add(e.GrantId, e.Entity.Name)
	} else if e := event.GetTokenDerived(); e != nil {
		s.tokens.Add(e.GrantId, below(e.ParentId, "token"))
	} else if e := event.GetRunStarted(); e != nil {
		s.runs.Add(run, below(event.Actor.GetGrantId(), strings.TrimSuffix("run of "+e.Flow, " of ")))
	} else if e := event.GetEnvelopeIssued(); e != nil {
		s.runs.Add(e.EnvelopeId, below(e.ParentId, "envelope of "+event.Actor.GetName()))
	}
}

func (s *Timeline) authority(grant string) string {
	if grant == "root" {
		return "the gateway"
	}
	chain, ok := s.tokens.Get(grant)
	if !ok {
		chain, _ = s.runs.Get(grant)
	}
	return chain
}

func person(e *ledgerv1.Entity) string { return strings.TrimSpace(e.GetName() + " " + e.GetId()) }

// Detail names what an event was about. authority gives a grant's chain in words, or "".
func Detail(commit *ledger.Commit, event *ledgerv1.Event, authority func(grant string) string) string {
	grant := func(id string) string { return strings.TrimSuffix(id+" of "+authority(id), " of ") }
	labels := strings.Join(label.Set(event.Labels).Names(), " ")
	switch body := event.Body.(type) {
	case *ledgerv1.Event_EpochStarted:
		return fmt.Sprint(body.EpochStarted.Epoch)
	case *ledgerv1.Event_EntityRegistered:
		return body.EntityRegistered.Entity.GetKind() + " " + body.EntityRegistered.Entity.GetName() + policyPart(0, "labels", labels)
	case *ledgerv1.Event_TokenDerived:
		return body.TokenDerived.GrantId + policyPart(0, "audits", body.TokenDerived.GetAudits(), "continues", body.TokenDerived.Continues, "labels", labels)
	case *ledgerv1.Event_ScopeChanged:
		return grant(body.ScopeChanged.GrantId)
	case *ledgerv1.Event_GroupsMapped:
		return fmt.Sprint("version ", body.GroupsMapped.Version)
	case *ledgerv1.Event_GroupStored:
		return fmt.Sprintf("%s version %d", body.GroupStored.Name, body.GroupStored.Version)
	case *ledgerv1.Event_GroupDeleted:
		return body.GroupDeleted.Name
	case *ledgerv1.Event_PersonBlocked:
		return person(body.PersonBlocked.Person)
	case *ledgerv1.Event_PersonUnblocked:
		return person(body.PersonUnblocked.Person)
	case *ledgerv1.Event_TokenRotated:
		if until := body.TokenRotated.GraceUntil; until != nil {
			return grant(body.TokenRotated.GrantId) + ", with grace until " + until.AsTime().Format(time.RFC3339)
		}
		return grant(body.TokenRotated.GrantId)
	case *ledgerv1.Event_GrantRevoked:
		return grant(body.GrantRevoked.GrantId)
	case *ledgerv1.Event_RdidIssued:
		return body.RdidIssued.Channel + " for " + grant(body.RdidIssued.GrantId)
	case *ledgerv1.Event_RdidRevoked:
		return body.RdidRevoked.Channel + " for " + grant(body.RdidRevoked.GrantId)
	case *ledgerv1.Event_ChannelCreated:
		return body.ChannelCreated.Name
	case *ledgerv1.Event_MessagePublished:
		return commit.Topic + " " + payload.Digest(body.MessagePublished.Payload.GetDigest())
	case *ledgerv1.Event_FlowStored:
		return fmt.Sprintf("%s version %d", body.FlowStored.Name, body.FlowStored.Version)
	case *ledgerv1.Event_PolicyStored:
		return fmt.Sprintf("version %d", body.PolicyStored.Version)
	case *ledgerv1.Event_GrantLabelled:
		var origins []string
		for _, l := range event.Labels {
			origins = append(origins, label.Describe(l))
		}
		return strings.Join(origins, "; ")
	case *ledgerv1.Event_GrantUnlabelled:
		return strings.Join(body.GrantUnlabelled.Labels, " ") + " from " + grant(body.GrantUnlabelled.GrantId)
	case *ledgerv1.Event_FlowDeleted:
		return body.FlowDeleted.Name
	case *ledgerv1.Event_ToolPinned:
		return body.ToolPinned.Name
	case *ledgerv1.Event_ToolServerSeen:
		return body.ToolServerSeen.Server
	case *ledgerv1.Event_ConnectionGranted:
		return body.ConnectionGranted.Server + policyPart(0, "scopes", strings.Join(body.ConnectionGranted.Scopes, " "))
	case *ledgerv1.Event_ConnectionEnded:
		return body.ConnectionEnded.Server + policyPart(0, "account", body.ConnectionEnded.Account)
	case *ledgerv1.Event_RunStarted:
		return body.RunStarted.Flow + retryPart(body.RunStarted.Retry)
	case *ledgerv1.Event_TaskCompleted:
		return keptPart(body.TaskCompleted.Kept)
	case *ledgerv1.Event_TaskResumed:
		return resumedPart(body.TaskResumed)
	case *ledgerv1.Event_EnvelopeIssued:
		return strings.TrimSuffix(body.EnvelopeIssued.EnvelopeId+" with "+strings.Join(body.EnvelopeIssued.Tools, ", "), " with ")
	case *ledgerv1.Event_EnvelopeRetired:
		return body.EnvelopeRetired.EnvelopeId
	case *ledgerv1.Event_ToolCalled:
		e := body.ToolCalled
		return e.Tool + policyPart(e.PolicyVersion, "approval", e.ApprovalId, "reported", strings.Join(e.Reported, " "),
			"labels", labels, "gives", strings.Join(e.SourceLabels, " "), "account", e.Account)
	case *ledgerv1.Event_CallHeld:
		e, rules := body.CallHeld, []string{}
		for _, rule := range e.Rules {
			rules = append(rules, rule.Id)
		}
		return e.Tool + policyPart(e.PolicyVersion, "rule", strings.Join(rules, " "), "approval", e.ApprovalId, "labels", labels)
	case *ledgerv1.Event_CallDecided:
		e, decision := body.CallDecided, " rejected"
		if e.Approved {
			decision = " approved"
		}
		return e.Tool + decision + policyPart(0, "approval", e.ApprovalId, "state", e.State)
	case *ledgerv1.Event_ToolReturned:
		return body.ToolReturned.Tool + " " + body.ToolReturned.Outcome
	case *ledgerv1.Event_ToolRefused:
		e := body.ToolRefused
		return strconv.Quote(e.Tool) + policyPart(e.PolicyVersion, "rule", e.Rule, "labels", labels) // any text at all, which must not pass for ours
	case *ledgerv1.Event_ResultSubmitted:
		return payload.Digest(body.ResultSubmitted.Output.GetDigest())
	case *ledgerv1.Event_VerificationPassed, *ledgerv1.Event_VerificationFailed:
		verdict := cmp.Or(event.GetVerificationPassed(), event.GetVerificationFailed())
		return verdict.GetPolicy() + " " + payload.Digest(verdict.GetDigest())
	case *ledgerv1.Event_PayloadDeleted:
		return body.PayloadDeleted.Id
	case *ledgerv1.Event_KeyRotated, *ledgerv1.Event_KeyRetired:
		e := cmp.Or(event.GetKeyRotated(), event.GetKeyRetired())
		return "key " + e.GetKeyId() + " at " + e.GetChangedAt().AsTime().Format(time.RFC3339)
	case *ledgerv1.Event_OperatorRecovered:
		return "with key " + body.OperatorRecovered.KeyId
	case *ledgerv1.Event_LedgerTrimmed:
		return fmt.Sprintf("the first %d commits", body.LedgerTrimmed.Size)
	case *ledgerv1.Event_AuditExported:
		e := body.AuditExported
		if e.Arguments {
			return cmp.Or(e.Run, e.Namespace, "the whole record") + ", with arguments"
		}
		return cmp.Or(e.Run, e.Namespace, "the whole record")
	case *ledgerv1.Event_ArtifactRead:
		return payload.Digest(body.ArtifactRead.Digest)
	}
	return ""
}

// policyPart names a policy's version, and then names and values in turn. It leaves out those that are unset.
func policyPart(version uint32, pairs ...string) (text string) {
	if version > 0 {
		text = fmt.Sprint(", policy version ", version)
	}
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			text += ", " + pair[0] + " " + pair[1]
		}
	}
	return text
}
