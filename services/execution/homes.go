package execution

import (
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/base/ids"
	"github.com/remit/remit/internal/gen/meshv1"
	"github.com/remit/remit/internal/platform/mesh"
)

// gatherCommands keeps on one replica the commands of a run that replicas keep racing for, where they share commits.
func (s *server) gatherCommands() {
	homes := mesh.NewHomes(s.Server)
	for _, method := range []string{"SubmitResult", "FailTask", "ReportProgress", "Delegate"} {
		homes.Gather(method, s.runOfCaller)
	}
	homes.Gather("AwardTask", func(call mesh.Request) string { return runOfTask(call, &meshv1.Award{}) })
	homes.Gather("RecordBid", func(call mesh.Request) string { return runOfTask(call, &meshv1.RecordBidRequest{}) })
	s.runs.Contended = homes.Lost
}

// runOfCaller ignores the task that a request names, or the time of a 404 would tell a stranger that its run exists.
func (s *server) runOfCaller(call mesh.Request) string {
	if g := s.Grants.Resolve(call.Caller.GetGrantId(), time.Now()); g != nil && g.Envelope != nil {
		return g.Envelope.RunID
	}
	return ""
}

type taskRequest interface {
	proto.Message
	GetTaskId() string
}

func runOfTask(call mesh.Request, request taskRequest) string {
	_ = proto.Unmarshal(call.Body, request) // the handler refuses one that is damaged
	run, _, _ := ids.Split(request.GetTaskId())
	return run
}
