package ledger

import (
	"fmt"
	"strings"

	"github.com/remit/remit/internal/gen/ledgerv1"
)

// checkSubject refuses a commit that does not belong in the subject where it is stored. NATS limits
// the subjects that each service may write, while views believe what a commit says of itself.
// Its error reads on from the commit's name.
func (c *Commit) checkSubject(subject string) error {
	if c.Namespace == AnyNamespace || subject != Subject(c.Namespace, c.Topic) {
		return fmt.Errorf("is stored under another namespace or topic than its own. %s", misplacedRemedy)
	}
	for _, event := range c.Events {
		if event.Body != nil && (isAuthoritys(event) != (c.Topic == AuthorityTopic) || (event.GetLedgerTrimmed() != nil) != (subject == TrimSubject)) {
			return fmt.Errorf("has a %s event, which its topic may not hold. %s", EventType(event), misplacedRemedy)
		}
	}
	return nil
}

// Matches reports whether a subject fits a pattern with NATS's wildcards.
func Matches(pattern, subject string) bool {
	for token := range strings.SplitSeq(pattern, ".") {
		own, rest, _ := strings.Cut(subject, ".")
		if own == "" || token != own && token != "*" {
			return own != "" && token == ">"
		}
		subject = rest
	}
	return subject == ""
}

const misplacedRemedy = "No service writes that: find who has the NATS keys, and restore a backup from before it"

func isAuthoritys(event *ledgerv1.Event) bool {
	switch event.Body.(type) {
	case *ledgerv1.Event_EpochStarted, *ledgerv1.Event_EntityRegistered, *ledgerv1.Event_TokenDerived, *ledgerv1.Event_TokenRotated,
		*ledgerv1.Event_GrantRevoked, *ledgerv1.Event_RdidIssued, *ledgerv1.Event_RdidRevoked, *ledgerv1.Event_ChannelCreated,
		*ledgerv1.Event_ScopeChanged, *ledgerv1.Event_GroupStored, *ledgerv1.Event_GroupDeleted, *ledgerv1.Event_GroupsMapped,
		*ledgerv1.Event_PersonBlocked, *ledgerv1.Event_PersonUnblocked,
		*ledgerv1.Event_KeyRotated, *ledgerv1.Event_KeyRetired, *ledgerv1.Event_OperatorRecovered:
		return true
	}
	return false
}
