package ledger

import (
	"strings"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/remit/remit/internal/lang/codec"
	"github.com/remit/remit/pkg/remitv1"
)

// A refusal's note has its reason and then, after this separator, the rules that refused it. A field of their own
// would make a plain refusal a commit of format 2, at which an older replica stops.
const refusalSeparator = "\x1e"

// RefusalNote gives the note of a TOOL_REFUSED. by may be nil.
func RefusalNote(reason string, by *remitv1.Allowance) []byte {
	reason = strings.ReplaceAll(reason, refusalSeparator, " ")
	if by == nil {
		return []byte(reason)
	}
	rules, _ := codec.Marshal(by) // if it fails, the reason still stands
	return append([]byte(reason+refusalSeparator), rules...)
}

// ReadRefusal undoes RefusalNote.
func ReadRefusal(note string) (reason string, by *remitv1.Allowance) {
	reason, rules, found := strings.Cut(note, refusalSeparator)
	by = &remitv1.Allowance{}
	if !found || (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal([]byte(rules), by) != nil {
		return reason, nil
	}
	return reason, by
}
