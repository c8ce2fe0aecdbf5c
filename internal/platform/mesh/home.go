package mesh

import (
	"context"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// homeFor is how long a replica passes on, or draws to itself, the calls about one key.
const homeFor = 30 * time.Second

// Homes gathers on one replica the calls about a key that replicas have been racing for. It is only a hint: a key may
// have several homes or none, and every replica must still handle any call correctly.
//
// A replica that loses a race passes the key's calls to whichever one listens for them. If none does, it becomes that one.
type Homes struct {
	server *Server
	// methods are those that a home listens for. The first gives its id.
	methods []endpoint

	mu   sync.Mutex
	keys map[string]home
}

type home int

const (
	anywhere home = iota
	// unknown is a home that has not answered, so the replica does its own calls.
	unknown
	elsewhere
	here
)

// NewHomes gives a server's homes, for none of its methods yet.
func NewHomes(s *Server) *Homes {
	identify := func(context.Context, Request) (proto.Message, error) { return wrapperspb.String(s.id), nil }
	return &Homes{server: s, methods: []endpoint{{subject: PublicSubject(s.name, "FindHome"), deadline: Quick, handle: identify}}, keys: map[string]home{}}
}

// Gather applies to a unary method that has been added, and comes before Serve. keyOf may give "".
func (h *Homes) Gather(method string, keyOf func(Request) string) {
	h.server.mu.Lock()
	defer h.server.mu.Unlock()
	e := h.server.endpoints[slices.IndexFunc(h.server.endpoints, func(e *endpoint) bool {
		_, name := e.subject.target()
		return name == method
	})]
	subject, handle := e.subject, e.handle
	h.methods = append(h.methods, endpoint{subject: subject, deadline: e.deadline, handle: handle})
	e.handle = func(ctx context.Context, call Request) (proto.Message, error) {
		key := h.elsewhere(call, keyOf)
		request, reply := &emptypb.Empty{}, &emptypb.Empty{} // they carry any message, as unknown fields
		if key == "" || proto.Unmarshal(call.Body, request) != nil {
			return handle(ctx, call)
		}
		err := h.server.conn.Invoke(ctx, homeSubject(subject, key), call.Caller, request, reply)
		if absent(err) {
			h.move(key, here)
			return handle(ctx, call)
		}
		if Unanswered(err) {
			h.move(key, unknown)
		}
		return reply, err
	}
}

// elsewhere gives a call's key, if its home is another replica.
func (h *Homes) elsewhere(call Request, keyOf func(Request) string) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.keys) > 0 {
		if key := keyOf(call); h.keys[key] == elsewhere {
			return key
		}
	}
	return ""
}

// Lost says that another replica has won a race for a key.
func (h *Homes) Lost(key string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch h.keys[key] {
	case anywhere:
		h.keys[key] = unknown
		time.AfterFunc(homeFor, func() { h.move(key, anywhere) })
		go h.find(key, false)
	case here:
		go h.find(key, true)
	default:
	}
}

// find asks who the home is, so that no call goes where NATS would drop it. Of two homes, the lower id stays.
func (h *Homes) find(key string, isHome bool) {
	id := &wrapperspb.StringValue{}
	switch err := h.server.conn.Invoke(context.Background(), homeSubject(h.methods[0].subject, key), nil, &emptypb.Empty{}, id); {
	case absent(err):
		h.move(key, here)
	case err == nil && (!isHome || id.Value < h.server.id):
		h.move(key, elsewhere)
	}
}

func (h *Homes) move(key string, to home) {
	h.mu.Lock()
	defer h.mu.Unlock()
	from := h.keys[key]
	if from == to || from == anywhere {
		return
	}
	for _, m := range h.methods {
		if from == here {
			h.server.Remove(homeSubject(m.subject, key))
		} else if to == here {
			h.server.Add(homeSubject(m.subject, key), m.deadline, m.handle)
		}
	}
	if h.keys[key] = to; to == anywhere {
		delete(h.keys, key)
	}
}

// absent is false of an errAbsent that the handler met.
func absent(err error) bool { return err == errAbsent } //nolint:errorlint // Is would match any outage

// homeSubject is one that NATS lets only the service's own replicas publish to.
func homeSubject(subject Subject, key string) Subject {
	service, method := subject.target()
	return Subject("remit.mesh." + service + "." + method).keyed(key)
}
