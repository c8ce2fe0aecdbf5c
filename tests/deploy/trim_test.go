//go:build linux

package deploy_test

import (
	"fmt"
	"os"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit/remit/internal/store/ledgerstore"
	"github.com/remit/remit/pkg/client"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/tests/internal/must"
)

// addTrimming comes before up, and after addWebhook, whose queue a trim must then wait for.
func (c *compose) addTrimming() {
	s := c.services["monitoring"]
	path := c.path(s, s.Environment["REMIT_CONFIG"])
	must.Get(0, os.WriteFile(path, fmt.Appendf(must.Get(os.ReadFile(path)), "retention: {ledger_secs: 1, archive: 'file://%s'}\n", c.t.TempDir()), 0o600))
}

// ledgerIsTrimmed follows runReference, whose run is then read from the archive.
func (c *compose) ledgerIsTrimmed(operator *client.Client) {
	ctx := c.t.Context()
	stream := must.Get(must.Get(jetstream.New(c.connect("admin"))).Stream(ctx, ledgerstore.Stream))
	run := must.Get(operator.ListRuns(ctx, &remitv1.ListRunsRequest{})).Runs[0].RunId
	eventually(c.t, "the run is trimmed", func() error {
		info, err := stream.Info(ctx, jetstream.WithSubjectFilter("ledger.*.run."+run))
		if err == nil && len(info.State.Subjects) > 0 {
			err = fmt.Errorf("NATS has %v", info.State.Subjects)
		}
		return err
	})
	var last *remitv1.Event
	for event, err := range operator.Events(ctx, run) {
		last = must.Get(event, err)
	}
	if last.GetType() != "RUN_COMPLETED" {
		c.t.Errorf("the trimmed run ends with %v", last)
	}
}
