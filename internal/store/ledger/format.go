package ledger

import (
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/remit/remit/internal/gen/ledgerv1"
)

// Version is the newest stored format, which this build reads and may write.
const Version = 2

// Format gives the oldest format that can hold a message: 1 unless it sets a
// field, at any depth, that format 1 lacks. So a new event or field needs no
// mark, and an older replica stops only at a commit that it would misread.
// Format does not see a new value in an old field, or the bytes of a payload: see MarkSpec.
func Format(message proto.Message) uint32 {
	if wire, _ := proto.Marshal(message); fitsFormat1(message, wire) { // whoever stores it meets any error
		return 1
	}
	return Version
}

// MarkSpec notes on a payload that the spec in it needs a newer format than 1, so that commits which name it do too.
func MarkSpec(ref *ledgerv1.Payload, spec proto.Message) *ledgerv1.Payload {
	if format := Format(spec); format > 1 {
		ref.Format = format
	}
	return ref
}

// fitsFormat1 reads a message's encoding, which is many times quicker than reflecting on the message.
func fitsFormat1(message proto.Message, wire []byte) bool {
	descriptor := message.ProtoReflect().Descriptor()
	known, ok := outlines.Load(descriptor)
	if !ok {
		known, _ = outlines.LoadOrStore(descriptor, outlineOf(descriptor, map[protoreflect.FullName]outline{}))
	}
	return known.(outline).fits(wire)
}

// outline has a message's fields in format 1, each with its own outline, or nil if there is nothing to look for inside it.
type outline map[protowire.Number]outline

var outlines sync.Map // by descriptor

func outlineOf(message protoreflect.MessageDescriptor, made map[protoreflect.FullName]outline) outline {
	if message == nil || message.FullName().Parent() == "google.protobuf" || message.IsMapEntry() { // format 1's one map holds text
		return nil
	}
	if o, ok := made[message.FullName()]; ok {
		return o
	}
	o := outline{}
	made[message.FullName()] = o
	for _, s := range format1[message.FullName()] {
		for number := s.first; number <= s.last; number++ {
			if field := message.Fields().ByNumber(number); field != nil {
				o[number] = outlineOf(field.Message(), made)
			}
		}
	}
	return o
}

func (o outline) fits(wire []byte) bool {
	for o != nil && len(wire) > 0 {
		number, kind, n := protowire.ConsumeTag(wire)
		inner, known := o[number]
		if !known {
			return false
		}
		if value, _ := protowire.ConsumeBytes(wire[n:]); !inner.fits(value) {
			return false
		}
		size := protowire.ConsumeFieldValue(number, kind, wire[n:])
		if size < 0 {
			return false
		}
		wire = wire[n+size:]
	}
	return true
}

type span struct{ first, last protoreflect.FieldNumber }

// format1 lists the field numbers of format 1, in commits and in the specs that they name. It never changes.
var format1 = map[protoreflect.FullName][]span{
	"remit.ledger.v1.Actor":               {{1, 3}},
	"remit.ledger.v1.AgentUnresponsive":   {{1, 1}},
	"remit.ledger.v1.ArtifactRead":        {{1, 1}},
	"remit.ledger.v1.BidPlaced":           {{1, 1}},
	"remit.ledger.v1.Brief":               {{1, 6}},
	"remit.ledger.v1.ChannelCreated":      {{1, 1}},
	"remit.ledger.v1.Charge":              {{1, 2}},
	"remit.ledger.v1.Commit":              {{1, 9}},
	"remit.ledger.v1.Entity":              {{1, 7}},
	"remit.ledger.v1.EntityRegistered":    {{1, 4}},
	"remit.ledger.v1.EnvelopeIssued":      {{1, 9}},
	"remit.ledger.v1.EnvelopeRetired":     {{1, 1}},
	"remit.ledger.v1.EpochStarted":        {{1, 1}},
	"remit.ledger.v1.Event":               {{1, 5}, {10, 37}, {50, 57}, {70, 76}},
	"remit.ledger.v1.FlowDeleted":         {{1, 1}},
	"remit.ledger.v1.FlowStored":          {{1, 4}},
	"remit.ledger.v1.GrantRevoked":        {{1, 1}},
	"remit.ledger.v1.MessagePublished":    {{1, 2}},
	"remit.ledger.v1.ModelCalled":         {{1, 1}},
	"remit.ledger.v1.Payload":             {{1, 4}},
	"remit.ledger.v1.PayloadDeleted":      {{1, 1}},
	"remit.ledger.v1.PayloadErased":       {{1, 1}},
	"remit.ledger.v1.RdidIssued":          {{1, 3}},
	"remit.ledger.v1.RdidRevoked":         {{1, 3}},
	"remit.ledger.v1.ResultSubmitted":     {{1, 1}},
	"remit.ledger.v1.RunStarted":          {{1, 9}},
	"remit.ledger.v1.TaskAssigned":        {{1, 1}},
	"remit.ledger.v1.TaskCompleted":       {{1, 1}},
	"remit.ledger.v1.TaskDelegated":       {{1, 2}},
	"remit.ledger.v1.TaskExpanded":        {{1, 6}},
	"remit.ledger.v1.TaskPosted":          {{1, 11}},
	"remit.ledger.v1.TokenDerived":        {{1, 4}},
	"remit.ledger.v1.TokenRotated":        {{1, 2}},
	"remit.ledger.v1.ToolCalled":          {{1, 5}},
	"remit.ledger.v1.ToolPinned":          {{1, 3}},
	"remit.ledger.v1.ToolRefused":         {{1, 2}},
	"remit.ledger.v1.ToolReturned":        {{1, 4}},
	"remit.ledger.v1.ToolServerSeen":      {{1, 1}},
	"remit.ledger.v1.Verdict":             {{1, 4}},
	"remit.ledger.v1.VerificationPending": {{1, 7}},
	"remit.v1.AgentSpec":                  {{1, 3}},
	"remit.v1.Bid":                        {{1, 6}},
	"remit.v1.ChannelRule":                {{1, 3}},
	"remit.v1.FlowSpec":                   {{1, 9}},
	"remit.v1.Json":                       {{1, 1}},
	"remit.v1.Routing":                    {{1, 4}},
	"remit.v1.Scope":                      {{1, 6}},
	"remit.v1.TaskSpec":                   {{1, 29}},
	"remit.v1.ToolRule":                   {{1, 3}},
	"remit.v1.Usage":                      {{1, 3}},
	"remit.v1.Verification":               {{1, 4}},
	"remit.v1.VerificationRule":           {{1, 4}},
	"remit.v1.VerificationStage":          {{1, 4}},
	"remit.v1.Weights":                    {{1, 4}},
}
