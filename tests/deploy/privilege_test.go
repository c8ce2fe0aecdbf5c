//go:build linux

package deploy_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit/remit/internal/app/provision"
	"github.com/remit/remit/internal/platform/snapshot"
	"github.com/remit/remit/internal/store/ledgerstore"
	"github.com/remit/remit/tests/internal/must"
	"github.com/remit/remit/tests/internal/process"
)

func (c *compose) connect(party string) *nats.Conn {
	key, public, err := provision.ReadKey(c.file(party, "nats.nk"))
	if err != nil {
		c.t.Fatal(err)
	}
	nc := must.Get(nats.Connect(c.address("nats-1:4222"), nats.RootCAs(c.file(party, "ca.crt")), nats.Nkey(public, key.Sign),
		nats.CustomInboxPrefix(provision.Inbox(public)), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})))
	c.t.Cleanup(nc.Close)
	return nc
}

// forbiddenIsRefused tries, as each service, what it has no need of.
func (c *compose) forbiddenIsRefused() {
	t := c.t
	for key, holder := range map[string]string{"token.key": "authority", "callout.nk": "authority", "audit.key": "monitoring", "trimmer.nk": "monitoring", "ca.key": "admin", "connection.key": "execution"} {
		if found := must.Get(filepath.Glob(c.file("*", key))); !slices.Equal(found, []string{c.file(holder, key)}) || must.Get(os.Stat(found[0])).Mode() != 0o600 {
			t.Errorf("%s is in %v", key, found)
		}
	}
	for _, name := range six {
		for _, volume := range c.services[name].Volumes {
			if !strings.HasPrefix(volume, name+":") && !strings.HasPrefix(volume, "./") {
				t.Errorf("%s mounts %s", name, volume)
			}
		}
	}
	if _, err := nats.Connect(c.address("nats-1:4222"), nats.RootCAs(c.file("public", "ca.crt"))); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("an anonymous client: %v", err)
	}

	for _, name := range six[1:] {
		nc := c.connect(name)
		denied := func(subject string) {
			if err := errors.Join(nc.Flush(), nc.LastError()); err == nil || !strings.Contains(err.Error(), `"`+subject+`"`) {
				t.Errorf("%s may use %s: %v", name, subject, err)
			}
		}
		for subject, owner := range map[string]string{
			"ledger.probe.authority": "authority", "ledger.probe.run.x": "execution", "payload.probe": "execution",
			"snapshot.authority.1.head": "authority", "snapshot.monitoring.1.0": "monitoring", "$JS.API.STREAM.PURGE." + snapshot.Stream: "",
			"remit.mesh.authority.IssueRdids": "execution", "remit.api.authority.CreateEntity": "",
			"$JS.API.STREAM.DELETE." + ledgerstore.Stream: "", "$JS.API.STREAM.UPDATE." + ledgerstore.Stream: "",
		} {
			if owner != name {
				_ = nc.Publish(subject, nil)
				denied(subject)
			}
		}
		for subject, owner := range map[string]string{"remit.mesh.authority.CheckAndResolve": "authority", "$SYS.REQ.USER.AUTH": "authority", "_INBOX.>": "", ">": ""} {
			if owner != name {
				must.Get(nc.SubscribeSync(subject))
				denied(subject)
			}
		}
	}
	c.edgeCannotWrite()
}

func (c *compose) edgeCannotWrite() {
	const target, resolve = "ledger.probe.authority", "remit.mesh.authority.CheckAndResolve"
	t, edge := c.t, c.connect("edge")
	for _, subject := range []string{target, "$JS.API.STREAM.INFO." + ledgerstore.Stream, "$JS.API.STREAM.MSG.GET." + snapshot.Stream, "remit.mesh.authority.MintDct"} {
		reply, err := edge.Request(subject, nil, process.Patience)
		if !errors.Is(err, nats.ErrNoResponders) && (err != nil || !strings.Contains(string(reply.Data), "not enabled")) {
			t.Errorf("the edge reaches %s: %v, %v", subject, reply, err)
		}
	}
	// The reply does come, but in the edge's own account.
	own := must.Get(edge.SubscribeSync(target))
	_ = edge.PublishRequest(resolve, target, nil)
	if _, err := own.NextMsg(process.Patience); err != nil {
		t.Error(err)
	}
	// Nor does authority fetch a large body from wherever the edge says.
	must.Get(edge.RequestMsg(&nats.Msg{Subject: resolve, Header: nats.Header{"Remit-Parts": {target + " 1"}}}, time.Minute))

	stream := must.Get(must.Get(jetstream.New(c.connect("admin"))).Stream(t.Context(), ledgerstore.Stream))
	if stored := must.Get(stream.Info(t.Context(), jetstream.WithSubjectFilter("ledger.probe.>"))).State.Subjects; len(stored) > 0 {
		t.Errorf("the ledger took %v", stored)
	}
}
