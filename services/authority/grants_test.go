package authority_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/gen/meshv1"
	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/authority"
)

func TestOneWriteRetiresATree(t *testing.T) {
	g := start(t)
	ann, agent := g.entity("", "ann", `{}`), g.entity("", "agent", `{}`)
	child, sibling := g.derive(ann, `{}`), g.derive(ann, `{}`)
	grandchild := g.derive(child, `{}`)
	a := g.assign(grandchild, agent)

	var preview []string
	for request := (&remitv1.ListGrantsRequest{Under: child.GrantId, PageSize: 3}); ; {
		page := must[remitv1.ListGrantsResponse](g, ann, request)
		for _, listed := range page.Grants {
			preview = append(preview, strings.TrimSpace(listed.Kind+" "+listed.Holder+" "+listed.Flow))
		}
		if request.PageToken = page.NextPageToken; request.PageToken == "" {
			break
		}
	}
	slices.Sort(preview)
	equal(t, strings.Join(preview, ", "), "envelope agent, run ann report, token ann, token ann")

	before := g.head()
	is(t, g.revoke(ann, child.GrantId), nil)
	equal(t, g.head(), before+1)
	g.dead(child, grandchild, a.dct)
	g.live(ann, sibling, agent)
	is(t, g.revoke(ann, child.GrantId), fault.ErrNotFound)

	g.restart()
	g.dead(child, grandchild, a.dct)
	g.live(ann, sibling, agent)
}

func TestEveryReplicaRefusesOnceRevokeHasReturned(t *testing.T) {
	g := start(t)
	g.Start(mesh.Authority, authority.Run)
	for range 100 {
		token := g.derive(g.operator, `{}`)
		g.live(token)
		is(t, g.revoke(token, token.GrantId), nil)
		g.dead(token, token)
	}
}

func TestRevokingOneOfAnEnvelopesPermissionsLeavesTheOthers(t *testing.T) {
	g := start(t)
	ann, agent := g.entity("", "ann", `{}`), g.entity("", "agent", `{}`)
	methods := map[string][]string{
		grant.Delegation: {"GetAssignment", "Delegate", "GetTask", "GetArtifact"},
		grant.Results:    {"SubmitResult", "FailTask", "Verify"},
		grant.Monitoring: {"ReportProgress"},
		grant.ToolAccess: {"ListTools"},
		"always":         {"CallTool", "StreamToolCall", "WhoAmI", "Revoke"},
		"never":          {"RunFlow", "DeriveToken", "PlaceBid", "StreamEvents", "ListGrants", "Publish", "NoSuchMethod"},
	}
	for revoked := range g.assign(ann, agent).rdids {
		a := g.assign(ann, agent)
		equal(t, must[remitv1.Revocation](g, ann, &remitv1.RevokeRequest{Id: a.rdids[revoked]}).Kind, "rdid")
		for permission, list := range methods {
			for _, method := range list {
				resolution, err := g.resolve(a.dct, method)
				is(t, err, nil)
				if routed := resolution.Subject != ""; routed != (permission != revoked && permission != "never") {
					t.Errorf("with %s revoked, %s is routed: %v", revoked, method, routed)
				}
			}
		}
	}
}

func TestADCTIsMintedOnlyForItsWinner(t *testing.T) {
	g := start(t)
	ann, agent := g.entity("", "ann", `{}`), g.entity("", "agent", `{}`)
	a := g.assign(ann, agent)
	equal(t, g.whoAmI(a.dct).TaskId, a.run+".write")
	for _, request := range []*meshv1.MintDctRequest{
		{EnvelopeId: a.dct.GrantId},
		{EnvelopeId: a.dct.GrantId, GrantId: ann.GrantId},
		{EnvelopeId: a.dct.GrantId, GrantId: g.derive(agent, `{}`).GrantId},
		{EnvelopeId: ann.GrantId, GrantId: ann.GrantId},
		{EnvelopeId: a.run, GrantId: a.run},
	} {
		_, err := mesh.Call[meshv1.MintDctResponse](t.Context(), g.Deps.Mesh, request)
		is(t, err, fault.ErrNotFound)
	}
}

func TestEachDirectionOfAChannelHasItsOwnRDID(t *testing.T) {
	g := start(t, func(c *config.Config) { c.Channels = []config.Channel{{Name: "alerts"}, {Name: "payroll"}} })
	const both = `{"actions": ["admin"], "channels": [{"name": "alerts", "publish": true, "subscribe": true}]}`
	alerts := func(as *credential) *remitv1.Channel {
		channels := must[remitv1.ListChannelsResponse](g, as, &remitv1.ListChannelsRequest{}).Channels
		equal(t, len(channels), 1)
		return channels[0]
	}
	ann, bob := g.entity("", "ann", both), g.entity("", "bob", both)
	hers, his := alerts(ann), alerts(bob)
	equal(t, len(map[string]bool{"": true, hers.PublishRdid: true, hers.SubscribeRdid: true, his.PublishRdid: true}), 4)

	is(t, g.revoke(g.operator, hers.PublishRdid), nil)
	before := g.head()
	g.restart()
	equal(t, g.head(), before)
	equal(t, alerts(ann).PublishRdid, "")
	equal(t, alerts(ann).SubscribeRdid, hers.SubscribeRdid)
	equal(t, alerts(bob).PublishRdid, his.PublishRdid)

	// Nothing that she can make or take gets the permission back.
	equal(t, alerts(g.derive(ann, both)).PublishRdid, "")
	names(t, g.try(ann, &remitv1.CreateEntityRequest{Name: "twin", Kind: "agent", Scope: scopeOf(t, both)}), "scope")
	is(t, g.try(ann, &remitv1.RotateEntityRequest{Name: "bob"}), fault.ErrNotFound)

	is(t, g.try(bob, &remitv1.CreateChannelRequest{Name: "payroll"}), fault.ErrNotFound)
	equal(t, fault.Reason(g.try(bob, &remitv1.CreateChannelRequest{Name: "alerts"})), "CHANNEL_EXISTS")
}

func TestTheOperatorsGrantNamesNoOtherNamespacesChannels(t *testing.T) {
	g := start(t)
	must[remitv1.Channel](g, g.operator, &remitv1.CreateChannelRequest{Namespace: "lab", Name: "merger"})
	listed := func(as *credential) bool {
		return strings.Contains(must[remitv1.ListGrantsResponse](g, as, &remitv1.ListGrantsRequest{}).String(), "merger")
	}
	equal(t, listed(g.operator), true)
	equal(t, listed(g.entity("", "ann", `{"actions": ["admin"]}`)), false)
}

func TestRDIDsAreIssuedForHeldToolsHoweverMany(t *testing.T) {
	g := start(t)
	request := &meshv1.IssueRdidsRequest{GrantId: g.entity("", "ann", `{"tools": [{"name": "crm_*"}]}`).GrantId, Channels: []string{grant.ToolPermission("shell")}}
	const held = 6000
	for i := range held {
		request.Channels = append(request.Channels, grant.ToolPermission(fmt.Sprintf("crm_%060d", i)))
	}
	issue := func() map[string]string {
		issued, err := mesh.Call[meshv1.IssueRdidsResponse](t.Context(), g.Deps.Mesh, request)
		is(t, err, nil)
		return issued.Rdids
	}
	rdids := issue()
	equal(t, len(rdids), held)
	_, err := g.Ledger.Sync(t.Context())
	is(t, err, nil)
	equal(t, len(g.Deps.Grants.Find(request.GrantId).RDIDs()), 64) // the rest are not recorded

	recorded, spelled := request.Channels[1], request.Channels[held]
	equal(t, rdids[spelled], "rdid_"+request.GrantId+":"+spelled)
	is(t, g.revoke(g.entity("other", "eve", `{"actions": ["admin"]}`), rdids[spelled]), fault.ErrNotFound)
	for _, permission := range []string{"tool:shell", "tool:crm_*", "tool:crm_\n", "tool:crm_" + strings.Repeat("x", 500), grant.Results, ""} {
		is(t, g.revoke(g.operator, "rdid_"+request.GrantId+":"+permission), fault.ErrNotFound)
	}
	for _, permission := range []string{recorded, spelled} {
		is(t, g.revoke(g.operator, rdids[permission]), nil)
		is(t, g.revoke(g.operator, rdids[permission]), fault.ErrNotFound)
		delete(rdids, permission)
	}
	g.restart()
	equal(t, maps.Equal(issue(), rdids), true)
}

func TestAMethodIsRoutedOnlyWithItsAction(t *testing.T) {
	g := start(t)
	none := g.derive(g.operator, `{}`)
	for method, action := range map[string]string{
		"CreateEntity": "admin", "PinTool": "admin", "PutFlow": "author", "RunFlow": "run",
		"GetRun": "observe", "ExportAudit": "audit", "PlaceBid": "bid", "Verify": "verify",
	} {
		for token, want := range map[*credential]bool{none: false, g.derive(g.operator, `{"actions": ["`+action+`"]}`): true} {
			resolution, err := g.resolve(token, method)
			is(t, err, nil)
			equal(t, resolution.Subject != "", want)
		}
	}
	resolution, err := g.resolve(g.operator, "SubmitResult") // only a DCT has an envelope's permissions
	is(t, err, nil)
	equal(t, resolution.Subject, "")
}
