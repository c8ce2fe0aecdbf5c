package a2a

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"

	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/edge/internal/api"
	"github.com/remit/remit/services/edge/internal/web"
)

const description = "Runs stored flows under Remit, a delegation gateway, and returns their verified artifacts. " +
	"The flows that your token may run are the skills of the authenticated card. " +
	"Name one as \"skill\" in a message's metadata, and send its input as a data part."

const schemeName = "token"

// site is the gateway as a request reached it. A caller that misstates it misleads only itself.
type site struct{ scheme, host, namespace string }

func siteOf(r *http.Request) site {
	s := site{"http", r.Host, web.URLNamespace(r)}
	if r.TLS != nil || strings.EqualFold(r.Header.Get("X-Forwarded-Proto"), "https") {
		s.scheme = "https"
	}
	return s
}

func (s site) url(path string) string {
	address := url.URL{Scheme: s.scheme, Host: s.host, Path: path}
	if s.namespace != "" {
		address.RawQuery = url.Values{"namespace": {s.namespace}}.Encode()
	}
	return address.String()
}

func newCard(at site, flows []*remitv1.Flow) *a2a.AgentCard {
	modes := []string{jsonType, "text/plain"}
	card := &a2a.AgentCard{
		Name: "Remit", Description: description, Version: string(api.Package.Name()),
		SupportedInterfaces: []*a2a.AgentInterface{
			a2a.NewAgentInterface(at.url(path), a2a.TransportProtocolJSONRPC),
			{URL: at.url(path), ProtocolBinding: a2a.TransportProtocolJSONRPC, ProtocolVersion: a2av0.Version},
		},
		Capabilities:      a2a.AgentCapabilities{Streaming: true, ExtendedAgentCard: true},
		DefaultInputModes: modes, DefaultOutputModes: modes,
		SecuritySchemes:      a2a.NamedSecuritySchemes{schemeName: a2a.HTTPAuthSecurityScheme{Scheme: "Bearer", Description: "A Remit API token"}},
		SecurityRequirements: a2a.SecurityRequirementsOptions{{schemeName: {}}},
		Skills:               []a2a.AgentSkill{},
	}
	for _, flow := range flows {
		card.Skills = append(card.Skills, a2a.AgentSkill{
			ID: flow.Name, Name: flow.Name, Description: cmp.Or(flow.Description, "Runs the flow "+flow.Name+"."), Tags: []string{"flow"},
		})
	}
	return card
}

// serveCard names skills only to a request with a token.
func (s *server) serveCard(w http.ResponseWriter, r *http.Request) {
	var flows []*remitv1.Flow
	if r.Header.Get("Authorization") != "" {
		x, _, err := s.admit(r)
		if err == nil {
			defer x.caller.Done()
			flows, err = x.skills(r.Context())
		}
		if err != nil {
			web.Fail(w, r, err)
			return
		}
	}
	w.Header().Set("Content-Type", jsonType)
	_ = json.NewEncoder(w).Encode(withOlderFields(newCard(siteOf(r), flows)))
}

// withOlderFields adds what a client of A2A 0.3 reads. The library can too, but its own 1.0 client cannot read the result.
func withOlderFields(card *a2a.AgentCard) any {
	type object = map[string]any
	return struct {
		*a2a.AgentCard
		URL       string                `json:"url"`
		Protocol  a2a.ProtocolVersion   `json:"protocolVersion"`
		Transport a2a.TransportProtocol `json:"preferredTransport"`
		Extended  bool                  `json:"supportsAuthenticatedExtendedCard"`
		Security  []object              `json:"security"`
		Schemes   object                `json:"securitySchemes"`
	}{
		card, card.SupportedInterfaces[0].URL, a2av0.Version, a2a.TransportProtocolJSONRPC, true, []object{{schemeName: []string{}}},
		object{schemeName: object{"type": "http", "scheme": "Bearer", "httpAuthSecurityScheme": card.SecuritySchemes[schemeName]}},
	}
}

func (x *exchange) GetExtendedAgentCard(ctx context.Context, _ *a2a.GetExtendedAgentCardRequest) (*a2a.AgentCard, error) {
	flows, err := x.skills(ctx)
	if err != nil {
		return nil, refusal(err)
	}
	return newCard(x.site, flows), nil
}

// skills gives the stored flows in the caller's scope, if it may start runs.
func (x *exchange) skills(ctx context.Context) (flows []*remitv1.Flow, err error) {
	if !x.caller.May("RunFlow") {
		return nil, nil
	}
	for request := new(remitv1.ListFlowsRequest); ; {
		page, err := call[*remitv1.ListFlowsResponse](ctx, x, "ListFlows", request)
		if err != nil {
			return nil, err
		}
		if flows, request.PageToken = append(flows, page.Flows...), page.NextPageToken; request.PageToken == "" {
			return flows, nil
		}
	}
}
