package access

import (
	"slices"
	"strings"

	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/gen/ledgerv1"
)

// SameVoter reports whether two actors share one vote in a quorum. A name that is registered again is a new entity,
// but flows and policies ask for people by name.
func SameVoter(a, b *ledgerv1.Actor) bool {
	return a.GetEntityId() == b.GetEntityId() || a.GetName() == b.GetName()
}

// Votes has those who have passed an artifact at its open stage.
type Votes []*ledgerv1.Actor

// Has reports whether a validator's vote is among them.
func (v Votes) Has(validator *ledgerv1.Actor) bool {
	return slices.ContainsFunc(v, func(voter *ledgerv1.Actor) bool { return SameVoter(voter, validator) })
}

// Wants reports whether a stage could still take a verdict from one of its validators.
func (v Votes) Wants(stage *ledgerv1.VerificationPending, validator *ledgerv1.Actor) bool {
	id := validator.EntityId
	return id != stage.Submitter && !slices.Contains(stage.EarlierSubmitters, id) && !slices.Contains(stage.Producers, id) && !v.Has(validator)
}

// Awaited gives a stage's groups, and the validators whose verdict it could still take. entity gives nil for a name that is not registered.
func (v Votes) Awaited(stage *ledgerv1.VerificationPending, entity func(name string) *ledgerv1.Actor) (names []string) {
	for _, name := range stage.Gate.GetValidators() {
		if validator := entity(name); validator != nil && v.Wants(stage, validator) || strings.HasPrefix(name, grant.GroupPrefix) {
			names = append(names, name)
		}
	}
	return names
}

// Names gives the voters' names.
func (v Votes) Names() (names []string) {
	for _, voter := range v {
		names = append(names, voter.GetName())
	}
	return names
}
