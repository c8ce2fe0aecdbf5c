package access

import (
	"slices"

	"github.com/remit/remit/internal/authz/grant"
)

// Usable gives those of the methods that a grant may use on a resource, so that a client offers no others.
func Usable(g *grant.Grant, resource Resource, methods ...string) []string {
	return slices.DeleteFunc(methods, func(method string) bool { return !Allows(g, method, resource) })
}

// RunMethods is Usable for a run in a state. A retry submits the flow again or, with version 0, the spec.
func RunMethods(g *grant.Grant, run Run, state string, version uint32) []string {
	var submitted Resource = Flow(run.Flow)
	if version == 0 {
		submitted = Spec{}
	}
	switch {
	case state == "running":
		return Usable(g, run, "CancelRun")
	case state != "completed" && Allows(g, "RunFlow", submitted):
		return Usable(g, run, "RetryRun")
	}
	return nil
}
