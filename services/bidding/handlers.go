package bidding

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/authz/access"
	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/limit"
	"github.com/remit/remit/internal/base/page"
	"github.com/remit/remit/internal/gen/meshv1"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/bidding/internal/pool"
)

func (s *server) placeBid(ctx context.Context, caller *grant.Grant, request *remitv1.PlaceBidRequest) (*remitv1.PlaceBidResponse, error) {
	bid := &remitv1.Bid{Cost: request.Cost, DurationSecs: request.DurationSecs, Confidence: request.Confidence}
	if err := checkBid(bid); err != nil {
		return nil, err
	}
	reply := &remitv1.PlaceBidResponse{TaskId: request.Id, Attempt: request.Attempt, Won: true}
	ask := func() (call proto.Message, err error) {
		s.update(func(now time.Time) {
			call, reply.Attempt, err = s.pool.Bid(caller, request.Id, reply.Attempt, bid, now)
		})
		return call, err
	}
	call, err := ask()
	if err != nil {
		return nil, err
	}
	if call == nil {
		return reply, nil
	}
	_, reply.Won = call.(*meshv1.Award)
	if err = s.send(ctx, call); err == nil {
		return reply, nil
	}
	// An agent that is assigned a task by name can lose the race to its own assignment.
	if award, ok := call.(*meshv1.Award); ok && award.Cause == pool.CauseAssigned && fault.Code(err) == codes.Aborted {
		if _, err := s.Ledger.Sync(ctx); err != nil {
			return nil, err
		}
		if call, late := ask(); call == nil && late == nil {
			return reply, nil
		}
	}
	return nil, err
}

// send gives execution a bid or an award. Agents answer a posting together, so an award first waits for any other of its attempt.
func (s *server) send(ctx context.Context, call proto.Message) error {
	sent := false
	send := func() (any, error) {
		sent = true
		return mesh.Call[meshv1.Committed](ctx, s.Mesh, call)
	}
	if award, ok := call.(*meshv1.Award); ok {
		if _, err, _ := s.awarding.Do(fmt.Sprint(award.Attempt, " ", award.TaskId), send); sent {
			return err
		} else if err == nil {
			return fault.ErrBiddingClosed
		}
	}
	_, err := send()
	return err
}

func (s *server) propose(_ context.Context, request *meshv1.ProposeRequest) (reply *meshv1.ProposeResponse, _ error) {
	s.update(func(now time.Time) { reply = s.pool.Propose(request, now) })
	return reply, nil
}

// checkBid refuses terms that cannot be weighed. Each comparison is false for NaN.
func checkBid(bid *remitv1.Bid) error {
	_, err := limit.Seconds("duration_secs", bid.GetDurationSecs())
	wrong := fault.ViolationsOf(err)
	if cost := bid.GetCost(); !(cost >= 0 && cost <= math.MaxFloat64) {
		wrong = append(wrong, fault.Violation{Field: "cost", Problem: "must be a finite number, 0 or more"})
	}
	if confidence := bid.GetConfidence(); !(confidence >= 0 && confidence <= 1) {
		wrong = append(wrong, fault.Violation{Field: "confidence", Problem: "must be from 0 to 1"})
	}
	if wrong != nil {
		return fault.Violations(wrong...)
	}
	return nil
}

func (s *server) listAgents(_ context.Context, caller *grant.Grant, request *remitv1.ListAgentsRequest) (*remitv1.ListAgentsResponse, error) {
	listing, err := access.List(caller, request)
	if err != nil {
		return nil, err
	}
	agents := slices.DeleteFunc(s.Grants.EntitiesIn(listing.Has, time.Now()), func(g *grant.Grant) bool {
		isAgent := g.Entity.GetKind() == grant.Agent || access.Allows(g, "PlaceBid", access.Any{}) && !g.IsOperator()
		return !isAgent || !access.Allows(caller, "ListAgents", access.Grant{Grant: g})
	})
	agents, next, err := page.Cut(request, agents, func(g *grant.Grant) string { return listing.Key(g.Namespace, g.Holder().GetName()) })
	if err != nil {
		return nil, err
	}

	reply := &remitv1.ListAgentsResponse{NextPageToken: next}
	if !access.Allows(caller, "ListAgents", access.Agents{}) {
		reply.OnlyOwn = new(true)
	}
	s.update(func(time.Time) {
		connected := s.pool.Connected()
		for _, g := range agents {
			id := g.Entity.GetId()
			record := s.book.Of(id)
			reply.Agents = append(reply.Agents, &remitv1.Agent{
				Name: g.Holder().GetName(), Capabilities: g.Scope().GetCapabilities(), Connected: connected[id], Load: uint32(s.pool.Load(id)),
				Reputation: record.Score(), Passed: record.Passed, Failed: record.Failed, Silences: record.Silences, Namespace: g.Namespace,
			})
		}
	})
	return reply, nil
}
