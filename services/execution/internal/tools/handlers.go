package tools

import (
	"context"

	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/limit"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/internal/platform/service"
	"github.com/remit/remit/pkg/remitv1"
)

// longestCall is the most that a config may allow. Each server's own timeout bounds its calls, and that may be another replica's, or change.
const longestCall = limit.Duration

// Register adds the methods of ToolService, and those that store and read a policy.
func (b *Bridge) Register() {
	for _, s := range b.catalog.own() {
		b.share(s.Name)
	}
	service.Handle(b.deps, remitv1.PolicyService_PutPolicy_FullMethodName, mesh.Quick, b.putPolicy)
	service.Handle(b.deps, remitv1.PolicyService_GetPolicy_FullMethodName, mesh.Quick, b.getPolicy)
	service.Handle(b.deps, remitv1.PolicyService_Unlabel_FullMethodName, mesh.Quick, b.unlabel)
	service.Handle(b.deps, remitv1.ToolService_ListTools_FullMethodName, mesh.Quick, b.listTools)
	service.Stream(b.deps, remitv1.ToolService_StreamToolChanges_FullMethodName, b.streamChanges)
	service.Handle(b.deps, remitv1.ToolService_PinTool_FullMethodName, mesh.Quick, b.pinTool)
	service.Handle(b.deps, remitv1.ToolService_ListHeldCalls_FullMethodName, mesh.NoDeadline, b.listHeldCalls)
	service.Handle(b.deps, remitv1.ToolService_DecideCall_FullMethodName, mesh.Quick, b.decideCall)
	service.Handle(b.deps, remitv1.ToolService_CallTool_FullMethodName, limit.Wait+longestCall+2*recordWithin, b.callTool)
	service.StreamWithin(b.deps, remitv1.ToolService_StreamToolCall_FullMethodName, limit.Wait+longestCall+2*recordWithin, b.streamToolCall)
	service.Handle(b.deps, remitv1.ToolService_ListConnections_FullMethodName, mesh.Quick, b.listConnections)
	service.Handle(b.deps, remitv1.ToolService_BeginConnection_FullMethodName, connectWithin, b.beginConnection)
	service.Handle(b.deps, remitv1.ToolService_FinishConnection_FullMethodName, connectWithin, b.finishConnection)
	service.Handle(b.deps, remitv1.ToolService_EndConnection_FullMethodName, connectWithin, b.endConnection)
	mesh.Handle(b.deps.Server, mesh.Quick, b.labelGrant)
	mesh.Handle(b.deps.Server, mesh.Quick, b.recordExport)
}

func (b *Bridge) callTool(ctx context.Context, caller *grant.Grant, request *remitv1.CallToolRequest) (*remitv1.CallToolResponse, error) {
	result, err := b.callFor(ctx, caller, request, nil)
	if err != nil {
		return nil, err
	}
	return &remitv1.CallToolResponse{Result: asJSON(result)}, nil
}

func (b *Bridge) streamToolCall(ctx context.Context, caller *grant.Grant, request *remitv1.CallToolRequest, out *mesh.Outbox) error {
	result, err := b.callFor(ctx, caller, request, func(report *remitv1.ToolProgress) {
		_ = out.Send(&remitv1.ToolCallEvent{Event: &remitv1.ToolCallEvent_Progress{Progress: report}}) // it fails only once ctx has ended
	})
	if err != nil {
		return err
	}
	err = out.SendLast(&remitv1.ToolCallEvent{Event: &remitv1.ToolCallEvent_Result{Result: asJSON(result)}})
	if fault.Reason(err) == fault.ReasonUnavailable {
		return fault.OutcomeUnknown("%s has returned, but its result could not be passed on", request.Name)
	}
	return err
}

func (b *Bridge) callFor(ctx context.Context, caller *grant.Grant, request *remitv1.CallToolRequest, progress func(*remitv1.ToolProgress)) ([]byte, error) {
	wait, err := limit.WaitOf(request.WaitSecs)
	if err != nil {
		return nil, err
	}
	if len(request.ApprovalId) > limit.NameBytes {
		return nil, fault.Invalid("approval_id", "is not the id of a held call")
	}
	options := Options{Progress: progress, Wait: wait, Approval: request.ApprovalId}
	arguments := []byte(request.Arguments.GetText())
	request.Arguments = nil // one copy less, for as long as the call takes
	return b.Call(ctx, caller, request.Namespace, request.Name, arguments, options)
}
