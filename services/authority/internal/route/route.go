// Package route says which service answers each public method, and which tokens
// may reach it. That service then decides about the particular flow, run or tool.
package route

import (
	"slices"

	"github.com/remit/remit/internal/grant"
	"github.com/remit/remit/internal/mesh"
	"github.com/remit/remit/internal/scope"
)

type row struct {
	service string
	// A standing token, which is any but a DCT, passes with any one of these actions.
	actions []string
	// standing lets every standing token pass.
	standing bool
	// A DCT passes while this channel of its envelope is open.
	channel string
	// everyone lets every token that resolves pass.
	everyone bool
}

func anyOf(actions ...string) []string { return actions }

var table = map[string]row{
	"CreateEntity":  {service: mesh.Authority, actions: anyOf(scope.Admin)},
	"ListEntities":  {service: mesh.Authority, actions: anyOf(scope.Admin)},
	"DeleteEntity":  {service: mesh.Authority, actions: anyOf(scope.Admin)},
	"RotateEntity":  {service: mesh.Authority, standing: true},
	"DeriveToken":   {service: mesh.Authority, standing: true},
	"ListGrants":    {service: mesh.Authority, standing: true},
	"WhoAmI":        {service: mesh.Authority, everyone: true},
	"Revoke":        {service: mesh.Authority, everyone: true},
	"CreateChannel": {service: mesh.Authority, actions: anyOf(scope.Admin)},
	"ListChannels":  {service: mesh.Authority, standing: true},

	"ListAgents": {service: mesh.Bidding, actions: anyOf(scope.Admin, scope.Author, scope.Run, scope.Observe, scope.Bid)},
	"StreamFeed": {service: mesh.Bidding, actions: anyOf(scope.Bid, scope.Verify)},
	"PlaceBid":   {service: mesh.Bidding, actions: anyOf(scope.Bid)},

	"ListRuns":      {service: mesh.Monitoring, actions: anyOf(scope.Run, scope.Observe)},
	"StreamEvents":  {service: mesh.Monitoring, actions: anyOf(scope.Run, scope.Observe, scope.Verify)},
	"ListApprovals": {service: mesh.Monitoring, actions: anyOf(scope.Run, scope.Observe, scope.Verify)},

	"GetCheckpoint": {service: mesh.Monitoring, actions: anyOf(scope.Audit)},
	"ExportAudit":   {service: mesh.Monitoring, actions: anyOf(scope.Audit)},

	"PutFlow":    {service: mesh.Execution, actions: anyOf(scope.Author)},
	"DeleteFlow": {service: mesh.Execution, actions: anyOf(scope.Author)},
	"ListFlows":  {service: mesh.Execution, actions: anyOf(scope.Author, scope.Run, scope.Observe)},
	"GetFlow":    {service: mesh.Execution, actions: anyOf(scope.Author, scope.Run, scope.Observe)},
	"PlanFlow":   {service: mesh.Execution, actions: anyOf(scope.Author, scope.Run)},

	"RunFlow":        {service: mesh.Execution, actions: anyOf(scope.Run)},
	"RunFlowAndWait": {service: mesh.Execution, actions: anyOf(scope.Run)},
	"RunTask":        {service: mesh.Execution, actions: anyOf(scope.Run)},
	"RunTaskAndWait": {service: mesh.Execution, actions: anyOf(scope.Run)},
	"GetRun":         {service: mesh.Execution, actions: anyOf(scope.Run, scope.Observe)},
	"CancelRun":      {service: mesh.Execution, actions: anyOf(scope.Run, scope.Admin)},
	"GetTask":        {service: mesh.Execution, actions: anyOf(scope.Run, scope.Observe, scope.Verify), channel: grant.Delegation},
	"GetArtifact":    {service: mesh.Execution, actions: anyOf(scope.Run, scope.Observe, scope.Verify), channel: grant.Delegation},
	"Verify":         {service: mesh.Execution, actions: anyOf(scope.Verify), channel: grant.Results},

	"GetAssignment":  {service: mesh.Execution, channel: grant.Delegation},
	"Delegate":       {service: mesh.Execution, channel: grant.Delegation},
	"SubmitResult":   {service: mesh.Execution, channel: grant.Results},
	"FailTask":       {service: mesh.Execution, channel: grant.Results},
	"ReportProgress": {service: mesh.Execution, channel: grant.Monitoring},

	"Publish":       {service: mesh.Execution, standing: true},
	"StreamChannel": {service: mesh.Execution, standing: true},

	"ListTools": {service: mesh.Execution, standing: true, channel: grant.ToolAccess},
	"PinTool":   {service: mesh.Execution, actions: anyOf(scope.Admin)},
	// Execution records the calls that it refuses, so it must hear of them.
	"CallTool":       {service: mesh.Execution, everyone: true},
	"StreamToolCall": {service: mesh.Execution, everyone: true},
}

// For gives the address of a method, or "" if it is unknown or closed to the caller.
func For(method string, caller *grant.Grant) mesh.Subject {
	if r, known := table[method]; known && r.admits(caller) {
		return mesh.PublicSubject(r.service, method)
	}
	return ""
}

// OpenTo lists the methods that have an address for the caller, in no order.
func OpenTo(caller *grant.Grant) (methods []string) {
	for method, r := range table {
		if r.admits(caller) {
			methods = append(methods, method)
		}
	}
	return methods
}

func (r row) admits(caller *grant.Grant) bool {
	switch {
	case r.everyone:
		return true
	case caller.Envelope != nil:
		return r.channel != "" && caller.Open(r.channel)
	default:
		return r.standing || slices.ContainsFunc(r.actions, caller.May)
	}
}
