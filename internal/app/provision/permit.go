package provision

import (
	"slices"

	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/internal/platform/snapshot"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/store/ledgerstore"
	"github.com/remit/remit/internal/store/payloadstore"
)

// Inbox is the prefix of a NATS user's reply subjects, which no other user may subscribe to.
func Inbox(publicKey string) string { return "_INBOX." + publicKey }

const (
	js           = "$JS.API."
	readPayloads = js + "STREAM.MSG.GET." + payloadstore.Stream
	purgeLedger  = js + "STREAM.PURGE." + ledgerstore.Stream
)

// trimmerPublishes lets one user purge the ledger, and read how far the last trim says to.
var trimmerPublishes = []string{purgeLedger, js + "STREAM.INFO." + ledgerstore.Stream, js + "STREAM.MSG.GET." + ledgerstore.Stream}

// publishes lists where a service other than the edge may publish.
func publishes(service string) []string {
	return slices.Concat([]string{
		"_INBOX.>", "_R_.>", "remit.peer.>", "remit.cancel.*", // replies, and the rest of an exchange
		"ledger.barrier",
		snapshot.Subjects(service), js + "STREAM.INFO." + snapshot.Stream, js + "STREAM.MSG.GET." + snapshot.Stream,
		js + "STREAM.INFO." + ledgerstore.Stream, js + "STREAM.INFO." + payloadstore.Stream,
		js + "STREAM.MSG.GET." + ledgerstore.Stream, js + "DIRECT.GET." + ledgerstore.Stream, js + "DIRECT.GET." + ledgerstore.Stream + ".>",
		js + "CONSUMER.*." + ledgerstore.Stream + ".>", js + "CONSUMER.MSG.NEXT." + ledgerstore.Stream + ".*",
	}, map[string][]string{
		mesh.Authority: {"ledger.*." + ledger.AuthorityTopic, "$SYS._INBOX.>", "remit.mesh.execution.LabelGrant"},
		mesh.Bidding: {
			"remit.mesh.authority.MintDct", "remit.mesh.execution.RecordBid", "remit.mesh.execution.AwardTask",
			"remit.mesh.execution.CloseWindow", "remit.mesh.execution.OpenEnvelope", "remit.cast.Presence",
		},
		mesh.Execution: {
			"ledger.*.run.*", "ledger.*.flow.*", "ledger.*.tool.*", "ledger.*.channel.*", "ledger.*.pins",
			"ledger.*." + ledger.PolicyTopic, "ledger.*." + ledger.ConnectionsTopic,
			"payload.>", readPayloads, js + "STREAM.MSG.DELETE." + payloadstore.Stream,
			"remit.mesh.authority.MintDct", "remit.mesh.authority.IssueRdids", "remit.mesh.bidding.*", "remit.mesh.verification.*",
			"remit.cast.Heartbeat",
			"remit.mesh.execution.*", // a replica reaches the tool servers of another
		},
		mesh.Verification: {readPayloads},
		mesh.Monitoring: {
			readPayloads, "remit.mesh.execution.ReportSilence", "remit.mesh.execution.LabelGrant", "remit.mesh.execution.RecordExport",
			ledger.TrimSubject, js + "CONSUMER.NAMES." + ledgerstore.Stream,
			js + "CONSUMER.*." + payloadstore.Stream + ".>", js + "CONSUMER.MSG.NEXT." + payloadstore.Stream + ".*", // for the archive
			"$JS.ACK.>", // webhooks' consumers; where the stream's name comes in the subject depends on the server
		},
	}[service])
}

// subscribes lists the subjects that such a service may subscribe to.
func subscribes(service, publicKey string) []string {
	return slices.Concat([]string{
		Inbox(publicKey) + ".>", "$SRV.>", "remit.cancel." + service,
		"remit.api." + service + ".*", "remit.mesh." + service + ".*", "remit.peer." + service + ".>",
	}, map[string][]string{
		mesh.Authority:  {mesh.CalloutSubject, "remit.peer.recover.>"}, // `remit key recover` runs where the token key is
		mesh.Bidding:    {"remit.cast.Presence"},
		mesh.Monitoring: {"remit.cast.Heartbeat"},
	}[service])
}

// edgeImports lists every subject that the edge can reach. The edge has its own account because NATS does not check reply
// subjects: in a shared account it could make another service's reply land in the ledger.
func edgeImports() []string {
	subjects := []string{"remit.mesh.authority.CheckAndResolve", "remit.api.>", "remit.cancel.*"}
	for _, service := range services {
		if service != mesh.Edge {
			subjects = append(subjects, "remit.peer."+service+".>")
		}
	}
	return subjects
}
