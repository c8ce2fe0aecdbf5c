package registry_test

import (
	"cmp"
	"time"

	"github.com/remit/remit/internal/authz/access"
	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/authority/internal/registry"
)

// play runs one directive:
//
//	start                   starts another replica; the input is its mapping of groups, if it has one
//	<Method> as=G           is a request from the grant G; the input is its message
//	  new=ID                  names the grant that it makes, by default after the entity
//	  valid-for=D             is how long the caller's token from the identity provider lasts
//	  queue                   checks it, and leaves it waiting for its turn
//	commit                  gives the oldest waiting request its turn
//	rdids as=G for=(P, …)   asks for RDIDs for some permissions
//	channel name=N          is a channel in the config, with an optional namespace=
//	sign-in person=P groups=(…) [name=N | unverified] [namespace=N] [age=D] [new=ID] [replica=N]
//	assign run=ID by=G envelope=ID to=G   records a run and an envelope, as execution would
//	wait for=D              moves the clock
func (s *story) play() error {
	s.newGrant = s.arg("new")
	switch s.directive.Cmd {
	case "start":
		return s.start()
	case "commit":
		turn := s.queued[0]
		s.queued = s.queued[1:]
		return turn()
	case "channel":
		change, err := s.replica().ConfigureChannel(s.arg("namespace"), s.arg("name"))
		if err != nil {
			return err
		}
		return s.commit(change)
	case "sign-in":
		return s.signIn()
	case "assign":
		s.assign()
		return nil
	case "wait":
		s.now = s.now.Add(s.duration("for"))
		s.say("it is %s", s.now.Format(time.TimeOnly))
		return nil
	}
	caller := s.tree.Resolve(s.arg("as"), s.now)
	if caller == nil {
		return fault.ErrUnauthenticated
	}
	changes, err := s.request(caller)
	if err != nil {
		return err
	}
	if s.directive.HasArg("queue") {
		generation, narrowings := caller.Generation(), caller.Narrowings()
		for _, change := range changes {
			s.queued = append(s.queued, func() error {
				if err := caller.Unchanged(generation, narrowings, s.now); change.Requested && err != nil {
					return err
				}
				return s.commit(change)
			})
		}
		s.say("waiting")
		return nil
	}
	for _, change := range changes {
		if err := s.commit(change); err != nil {
			return err
		}
	}
	return nil
}

func (s *story) request(caller *grant.Grant) (_ []*registry.Change, err error) {
	r, method := s.replica(), s.directive.Cmd
	if method == "rdids" {
		if change := r.IssueRDIDs(caller, s.list("for")); change != nil {
			return []*registry.Change{change}, nil
		}
		return nil, nil
	}
	if err := access.Decide(caller, method, access.Any{}).Err(); err != nil {
		return nil, err
	}
	var change *registry.Change
	switch method {
	case "CreateEntity":
		request := input(s, &remitv1.CreateEntityRequest{})
		s.newGrant = cmp.Or(s.newGrant, request.Name)
		change, err = r.Register(caller, request, s.now)
	case "RotateEntity":
		change, err = r.Rotate(caller, input(s, &remitv1.RotateEntityRequest{}), s.now)
	case "DeleteEntity":
		change, err = r.Delete(caller, input(s, &remitv1.DeleteEntityRequest{}), s.now)
	case "DeriveToken":
		var validUntil time.Time
		if s.directive.HasArg("valid-for") {
			validUntil = s.now.Add(s.duration("valid-for"))
		}
		change, err = r.Derive(caller, input(s, &remitv1.DeriveTokenRequest{}), s.now, validUntil)
	case "Revoke":
		change, err = r.Revoke(caller, input(s, &remitv1.RevokeRequest{}), s.now)
	case "BlockPerson":
		_, changes, err := r.Block(caller, input(s, &remitv1.BlockRequest{}), s.now)
		return changes, err
	case "UnblockPerson":
		_, change, err = r.Unblock(caller, input(s, &remitv1.BlockRequest{}))
	case "CreateChannel":
		change, err = r.CreateChannel(caller, input(s, &remitv1.CreateChannelRequest{}))
	default:
		s.directive.Fatalf(s.T, "%s is no command of the registry", method)
	}
	return []*registry.Change{change}, err
}

// replica gives the one that the directive names, counting from 1, or else the newest.
func (s *story) replica() *registry.Registry {
	n := len(s.replicas)
	s.directive.MaybeScanArgs(s.T, "replica", &n)
	return s.replicas[n-1]
}

func (s *story) start() error {
	r := &registry.Registry{Grants: s.tree, NewID: s.newID, Actor: &ledgerv1.Actor{Name: "authority"}}
	newLedger := len(s.replicas) == 0
	s.replicas = append(s.replicas, r)
	if err := s.commit(r.RegisterOperator(grant.Operator, 1)); err != nil || s.directive.Input == "" {
		return err
	}
	r.Configured = input(s, &ledgerv1.GroupsMapped{})
	first := r.RevokeExcess()
	if r.Start(s.now, newLedger) {
		first = r.RecordMapping()
	}
	for change := first; change != nil; change = r.RevokeExcess() {
		if err := s.commit(change); err != nil {
			return err
		}
	}
	return nil
}

func (s *story) signIn() error {
	r, who, issued := s.replica(), s.arg("person"), s.now.Add(-s.duration("age"))
	person := &registry.Person{
		ID: "ent_" + who, SubID: "ent_" + who, Subject: who, Name: cmp.Or(s.arg("name"), who),
		Claimed: s.list("groups"), Issued: issued, Vouched: issued,
	}
	if s.directive.HasArg("unverified") {
		person.Name, person.AliasCause = "", registry.NameUnverified
	}
	for range 5 { // the mapping, the grant, those that are lost, and the answer
		switch step := r.SignIn(r.Mapping(), person, s.arg("namespace"), s.now); {
		case step.Outside:
			return fault.ErrNotFound
		case step.Refusal != "":
			s.say("refused: %s", step.Refusal)
			return nil
		case step.Holder != nil:
			s.say("signed in as %s, with the grant %s", step.Holder.Holder().Name, step.Holder.ID)
			return nil
		default:
			if err := s.commit(step.Change); err != nil {
				return err
			}
		}
	}
	s.directive.Fatalf(s.T, "the sign-in does not settle")
	return nil
}

func (s *story) assign() {
	run, envelope := s.arg("run"), s.arg("envelope")
	issued := &ledgerv1.EnvelopeIssued{EnvelopeId: envelope, ParentId: run, Rdids: map[string]string{grant.Results: envelope + "-results"}}
	s.apply(grant.DefaultNamespace, ledger.RunTopic(run),
		&ledgerv1.Event{Actor: &ledgerv1.Actor{GrantId: s.arg("by")}, Body: &ledgerv1.Event_RunStarted{RunStarted: &ledgerv1.RunStarted{}}},
		&ledgerv1.Event{Actor: &ledgerv1.Actor{GrantId: s.arg("to")}, Task: "write", Body: &ledgerv1.Event_EnvelopeIssued{EnvelopeIssued: issued}})
	if s.tree.Resolve(envelope, s.now) == nil {
		s.directive.Fatalf(s.T, "the envelope does not resolve")
	}
	s.say("%s holds %s", s.arg("to"), envelope)
}
