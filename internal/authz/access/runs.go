package access

import (
	"slices"
	"strings"

	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/lang/scope"
	"github.com/remit/remit/pkg/remitv1"
)

// The rules for runs, their tasks and their verdicts.

// owns allows the grant that submitted a run, and those above it.
func owns(g *grant.Grant, run Run) Decision {
	return all(sees(g, run.Namespace), require(g, RuleOwner, slices.Contains(run.Owners, g.ID)), may(g, scope.Run))
}

// reaches allows an action over other people's runs.
func reaches(g *grant.Grant, action string, run Run) Decision {
	return all(sees(g, run.Namespace), may(g, action),
		scopes(g, RuleFlows, func(s *remitv1.Scope) bool { return scope.Lists(s.Flows, run.Flow) || scope.Lists(s.Runs, run.ID) }))
}

func readsRun(g *grant.Grant, run Run) Decision {
	return either(owns(g, run), reaches(g, scope.Observe, run))
}

// Observes reports whether a grant may read any run that it does not own.
func Observes(g *grant.Grant) bool { return may(g, scope.Observe).Allowed() }

func cancelsRun(g *grant.Grant, run Run) Decision {
	return either(owns(g, run), reaches(g, scope.Admin, run))
}

// erasesRun leaves out the run's owner, since erasing destroys evidence.
func erasesRun(g *grant.Grant, run Run) Decision { return reaches(g, scope.Admin, run) }

func auditsRun(g *grant.Grant, run Run) Decision { return reaches(g, scope.Audit, run) }

func readsAttempts(g *grant.Grant, run Attempts) Decision { return reaches(g, scope.Observe, Run(run)) }

func holdsTask(g *grant.Grant, id TaskID) Decision {
	return require(g, RuleOwner, g.Envelope != nil && g.Envelope.TaskID == string(id))
}

func readsTask(g *grant.Grant, task Task) Decision {
	return either(require(g, RuleOwner, slices.Contains(task.Envelopes, g.ID)), readsArtifact(g, task))
}

// readsHistory leaves out validating agents, since a flow chooses what its agents see.
func readsHistory(g *grant.Grant, task History) Decision {
	return either(all(apiTokens(g), require(g, RuleNamed, g.Entity.GetKind() == grant.Human), validates(g, Task(task))), readsRun(g, task.Run))
}

// readsArtifact leaves out the task's own agent.
func readsArtifact(g *grant.Grant, task Task) Decision {
	return either(require(g, RuleOwner, task.Delegator == g.ID), validates(g, task), readsRun(g, task.Run))
}

// validates allows whoever a stage of the task has named, and a review's envelope.
func validates(g *grant.Grant, task Task) Decision {
	if g.Envelope != nil {
		return require(g, RuleOwner, g.Envelope.Review && slices.Contains(task.Envelopes, g.ID))
	}
	d := refuse(g, RuleNamed)
	for _, stage := range task.Stages {
		d = either(d, named(g, task.Run.Namespace, stage))
	}
	return d
}

// judges allows the validators of the open stage alone.
func judges(g *grant.Grant, artifact Unverified) Decision { return validates(g, Task(artifact)) }

func hasInbox(g *grant.Grant, _ Inbox) Decision {
	return may(g, scope.Run, scope.Observe, scope.Verify)
}

func seesWaiting(g *grant.Grant, w Waiting) Decision {
	return all(sees(g, w.Namespace), may(g, scope.Admin))
}

// givesVerdict never allows the producer, one of its sub-delegates, or at an independent stage the run's submitter.
// A review's envelope stands for the grant that it was issued to.
func givesVerdict(g *grant.Grant, v Verdict) Decision {
	if e := g.Envelope; e != nil && e.Review && e.Winner != nil {
		g = e.Winner
	}
	return all(apiTokens(g), named(g, v.Namespace, v.Stage),
		require(g, RuleOwnWork, !slices.Contains(v.Stage.GetProducers(), g.Entity.Id)),
		require(g, RuleSubmitter, v.Stage.GetSubmitter() != g.Entity.Id && !slices.Contains(v.Stage.GetEarlierSubmitters(), g.Entity.Id)))
}

func named(g *grant.Grant, namespace string, pending *ledgerv1.VerificationPending) Decision {
	stage := pending.GetGate()
	listed := slices.ContainsFunc(stage.GetValidators(), func(validator string) bool { return answersTo(g, validator) })
	rightKind := stage.GetPolicy() != "human" || g.Entity.Kind == grant.Human
	return all(sees(g, namespace), may(g, scope.Verify), require(g, RuleNamed, listed && rightKind))
}

// answersTo reports whether a name is the holder's own, or that of one of the holder's groups.
func answersTo(g *grant.Grant, name string) bool {
	if group, ok := strings.CutPrefix(name, grant.GroupPrefix); ok {
		return slices.Contains(g.Holder().Groups, group)
	}
	return name == g.Holder().Name
}
