package main

import (
	"fmt"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/remit/remit/pkg/client"
	"github.com/remit/remit/pkg/remitv1"
)

const (
	listCalls = 31

	runsOfAFlow = "listing the runs of a flow that has none"
	failedRuns  = "listing the failed runs"
	oldRuns     = "listing the runs from before the first"
	ownRuns     = "listing a new token's own runs"
)

// timeList gives the median time of a list, which must have so many items.
func timeList(want int, list func() (int, error)) (float64, error) {
	times := make([]float64, listCalls)
	for i := range times {
		var err error
		if times[i], err = timed(func() error {
			got, err := list()
			if err == nil && got != want {
				err = fmt.Errorf("a list has %d items, and should have %d", got, want)
			}
			return err
		})(); err != nil {
			return 0, err
		}
	}
	return median(times), nil
}

// timeRunLists uses filters that match nothing, so that no full page ends the search early.
func (p *past) timeRunLists() error {
	newcomer, err := p.register("service", &remitv1.Scope{Actions: []string{"run"}})
	if err != nil {
		return err
	}
	for measure, list := range map[string]struct {
		caller  *client.Client
		request *remitv1.ListRunsRequest
	}{
		runsOfAFlow: {p.operator(), &remitv1.ListRunsRequest{Flow: "unused"}},
		failedRuns:  {p.operator(), &remitv1.ListRunsRequest{State: "failed"}},
		oldRuns:     {p.operator(), &remitv1.ListRunsRequest{Until: &timestamppb.Timestamp{Seconds: 1}}},
		ownRuns:     {p.operator().WithToken(newcomer.Token), &remitv1.ListRunsRequest{}},
	} {
		took, err := timeList(0, func() (int, error) {
			reply, err := list.caller.ListRuns(p.ctx, list.request)
			return len(reply.GetRuns()), err
		})
		if err != nil {
			return err
		}
		p.note(measure, took)
	}
	return nil
}

// parkAndList parks n runs, and times a page of approvals after a tenth of them and after all.
func (g *gateway) parkAndList(input *remitv1.Json, n int) (runs []string, _ error) {
	judge, err := g.register("human", &remitv1.Scope{Actions: []string{"verify"}, Flows: []string{"*"}})
	if err != nil {
		return nil, err
	}
	few := max(n/10, 1)
	var times []float64
	for _, more := range []int{few, n - few} {
		parked, err := g.park(judge.Name, input, more)
		if err != nil {
			return nil, err
		}
		request := &remitv1.ListApprovalsRequest{PageSize: uint32(min(few, 100))}
		took, err := timeList(int(request.PageSize), func() (int, error) {
			reply, err := g.operator().WithToken(judge.Token).ListApprovals(g.ctx, request)
			return len(reply.GetApprovals()), err
		})
		if err != nil {
			return nil, err
		}
		runs, times = append(runs, parked...), append(times, took)
	}
	compare(fmt.Sprintf("a page of approvals, with %d waiting against %d", n, few), "ms", times[1], times[0], atMost(1.5))
	return runs, nil
}
