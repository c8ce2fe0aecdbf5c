package verification

import (
	"github.com/remit/remit/internal/base/turns"
	"github.com/remit/remit/internal/gen/meshv1"
)

// largeBytes is where the memory of a check begins to matter.
const largeBytes = 1 << 20

// gates has namespaces take turns at checks.
type gates struct{ small, large *turns.Gate }

// newGates lets one namespace's small checks use half of the cores. There are more turns than cores, since a check keeps its turn to its end.
func newGates() gates {
	each := turns.HalfOfCores()
	return gates{small: &turns.Gate{Each: each, All: 16 * each}, large: &turns.Gate{Each: 1, All: 2}}
}

// of gives nil for a request that has nothing to check.
func (g gates) of(request *meshv1.ScreenRequest) *turns.Gate {
	task := request.GetTask()
	schema := len(task.GetOutputSchema().GetText())
	if schema+len(task.GetChecks())+len(request.GetVerification().GetRules()) == 0 {
		return nil
	}
	if int(request.GetOutput().GetRef().GetSize())+schema+len(request.GetInput().GetText())+len(request.GetInputs().GetText()) > largeBytes {
		return g.large
	}
	return g.small
}
