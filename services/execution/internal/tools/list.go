package tools

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit/remit/internal/authz/access"
	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/base/page"
	"github.com/remit/remit/internal/base/turns"
	"github.com/remit/remit/internal/gen/meshv1"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/pkg/remitv1"
)

// List gives the pinned tools that a caller holds, in order of name.
func (b *Bridge) List(ctx context.Context, caller *grant.Grant, namespace string) (tools []*remitv1.Tool) {
	b.catchUp(ctx)
	for _, e := range b.held(caller, namespace, false) {
		tools = append(tools, e.show(false))
	}
	return tools
}

// InputSchema gives the schema of a tool that List would give, or nil.
func (b *Bridge) InputSchema(caller *grant.Grant, namespace, name string) []byte {
	e := b.catalog.find(namespace, name)
	if e == nil || e.state != statePinned || !caller.Sees(namespace) || !access.Allows(caller, "ListTools", access.Tool(name)) {
		return nil
	}
	return e.tool.InputSchema
}

// Names is List without the definitions.
func (b *Bridge) Names(caller *grant.Grant, namespace string) (names []string) {
	for _, e := range b.held(caller, namespace, false) {
		names = append(names, e.name)
	}
	return names
}

func (b *Bridge) held(caller *grant.Grant, namespace string, unpinned bool) (held []*entry) {
	for _, s := range b.catalog.all() {
		held = append(held, b.heldOf(caller, namespace, s, unpinned)...)
	}
	slices.SortFunc(held, byName)
	return held
}

func byName(a, b *entry) int { return strings.Compare(a.name, b.name) }

func (b *Bridge) heldOf(caller *grant.Grant, namespace string, s *server, unpinned bool) (held []*entry) {
	if !caller.Sees(namespace) || !s.serves(namespace) {
		return nil
	}
	for _, e := range b.catalog.offers(namespace, s) {
		if b.holds(caller, namespace, e, unpinned) {
			held = append(held, e)
		}
	}
	return held
}

func (b *Bridge) holds(caller *grant.Grant, namespace string, e *entry, unpinned bool) bool {
	if !unpinned && e.state != statePinned || !access.Allows(caller, "ListTools", access.Tool(e.name)) {
		return false
	}
	owner := b.catalog.find(namespace, e.name)
	return owner != nil && owner.server.Name == e.server.Name
}

// listBytes counts a list's work only until it is large, at over 256 tools. It leaves out those that the caller
// does not hold, or a wait for a turn would show that they exist.
func (b *Bridge) listBytes(caller *grant.Grant, namespace string, unpinned bool) (bytes int) {
	const entryBytes = turns.SmallBytes / 256
	for _, s := range b.catalog.all() {
		if !caller.Sees(namespace) || !s.serves(namespace) {
			continue
		}
		status, _ := s.Status()
		for own := range status.Tools {
			if e := b.catalog.offer(namespace, s, s.prefix+own); e != nil && b.holds(caller, namespace, e, unpinned) {
				if bytes += entryBytes; bytes > turns.SmallBytes {
					return bytes
				}
			}
		}
	}
	return bytes
}

func (b *Bridge) listTools(ctx context.Context, caller *grant.Grant, request *remitv1.ListToolsRequest) (*remitv1.ListToolsResponse, error) {
	listing, err := access.List(caller, request) // the operator's list is of every namespace unless it names one
	if err != nil {
		return nil, err
	}
	namespace := listing.Namespace
	b.catchUp(ctx)
	reply, admin, all := &remitv1.ListToolsResponse{}, access.Allows(caller, "PinTool", access.Any{}), everywhere(caller, request.Namespace)
	var changes map[string]*entry
	if admin {
		changes = b.ownChanges(ctx, caller, namespace) // before the turn, as it waits for servers
	}
	done, err := turns.Compute(ctx, b.listBytes(caller, namespace, admin))
	if err != nil {
		return nil, err
	}
	defer done()
	if admin {
		reply.Servers = b.catalog.report(namespace, all)
	}
	entries := slices.DeleteFunc(b.held(caller, namespace, admin), func(e *entry) bool { return changes[e.name] != nil })
	entries = slices.AppendSeq(entries, maps.Values(changes))
	if all {
		entries = append(entries, b.elsewhere(caller)...)
	}
	entries, reply.NextPageToken, err = page.Cut(request, entries, func(e *entry) string {
		if e.server.serves(namespace) {
			return e.name
		}
		return e.name + "\x00" + e.server.Name // other namespaces may each have a tool of this name
	})
	if err != nil {
		return nil, err
	}
	for _, e := range entries {
		tool := e.show(admin)
		if all {
			tool.Namespaces, tool.PartlyPinned = e.server.namespaces, b.catalog.partlyPinned(e)
		}
		if tool.State != statePinned || tool.PartlyPinned {
			tool.Methods = access.Usable(caller, access.Tool(tool.Name), "PinTool")
		}
		reply.Tools = append(reply.Tools, tool)
	}
	done()
	return reply, b.addRDIDs(ctx, caller, reply.Tools)
}

// addRDIDs gives each pinned tool the caller's RDID for it, asking authority for those not yet issued.
func (b *Bridge) addRDIDs(ctx context.Context, caller *grant.Grant, tools []*remitv1.Tool) error {
	lacking := map[*remitv1.Tool]string{}
	request := &meshv1.IssueRdidsRequest{GrantId: caller.ID}
	for _, tool := range tools {
		if permission := grant.ToolPermission(tool.Name); tool.State == statePinned {
			if tool.Rdid = caller.RDID(permission); tool.Rdid == "" {
				lacking[tool], request.Channels = permission, append(request.Channels, permission)
			}
		}
	}
	if len(lacking) == 0 {
		return nil
	}
	issued, err := mesh.Call[meshv1.IssueRdidsResponse](ctx, b.deps.Mesh, request)
	for tool, permission := range lacking {
		tool.Rdid = issued.GetRdids()[permission]
	}
	return err
}

func (e *entry) show(admin bool) *remitv1.Tool {
	tool := &remitv1.Tool{
		Name: e.name, Description: e.tool.Description, State: e.state, Digest: e.digest(),
		InputSchema: asJSON(e.tool.InputSchema), Definition: e.named(e.tool.Definition),
	}
	if admin {
		tool.Server = e.server.Name
	}
	if e.state == stateChanged {
		if pinned := e.pin.tool.Load(); pinned != nil { // both sorted, so that only real differences show
			tool.Definition, tool.PinnedDefinition = e.named(e.tool.Sorted), e.named(pinned.Sorted)
		}
	}
	return tool
}

// named gives a definition under the name that callers use, and changes nothing else.
func (e *entry) named(definition []byte) *remitv1.Json {
	if e.server.prefix == "" {
		return asJSON(definition)
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(definition))
	_, _ = dec.ReadToken() // it has been parsed, and so is an object with a name
	for dec.PeekKind() == '"' {
		key, _ := dec.ReadToken()
		isName := key.String() == "name"
		if value, _ := dec.ReadValue(); isName {
			end := int(dec.InputOffset())
			renamed, _ := jsontext.AppendQuote(slices.Clone(definition[:end-len(value)]), e.name)
			return asJSON(append(renamed, definition[end:]...))
		}
	}
	return asJSON(definition)
}

func asJSON(text []byte) *remitv1.Json { return &remitv1.Json{Text: string(text)} }
