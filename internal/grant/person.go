package grant

import "time"

// Person is what the tree knows of someone who signs in through OIDC. Their
// tokens are the provider's, so a revocation has to be remembered by its time.
type Person struct {
	// Grant is nil if they have none.
	Grant *Grant
	// Revoked is when they last lost a grant to a revocation, or may have in commits that were lost.
	Revoked time.Time
}

// Person looks someone up by entity id.
func (t *Tree) Person(id string) Person {
	t.mu.RLock()
	defer t.mu.RUnlock()
	person := t.people[id]
	if t.restored.After(person.Revoked) {
		person.Revoked = t.restored
	}
	return person
}

// welcome makes g its holder's one grant, in whichever namespace the last was.
func (t *Tree) welcome(g *Grant) (replaced []*Grant) {
	person := t.people[g.Entity.Id]
	if person.Grant != nil {
		replaced = t.retire(person.Grant.ID)
	}
	t.people[g.Entity.Id] = Person{Grant: g, Revoked: person.Revoked}
	return replaced
}

// dismiss notes a revocation, if it is of a person's own grant.
func (t *Tree) dismiss(id string, at time.Time) {
	if g := t.grants[id]; g != nil && t.people[g.Entity.GetId()].Grant == g {
		t.people[g.Entity.Id] = Person{Revoked: at}
	}
}
