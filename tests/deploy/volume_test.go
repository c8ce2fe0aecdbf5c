//go:build linux

package deploy_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/tests/internal/must"
)

// Docker gives an empty volume the owner of each folder that it is mounted on, and
// Compose creates every container before it starts setup, which is not root.
func TestNoOtherImageTakesOverAVolumeOfSetup(t *testing.T) {
	c := load(t, nil, "docker-compose.yml", "docker-compose.cluster.yml")
	setup := c.services["setup"]
	for name, s := range c.services {
		for _, volume := range s.Volumes {
			source, _, _ := strings.Cut(volume, ":")
			if s.Image != setup.Image && slices.Contains(setup.Volumes, source+":/remit/"+source) && !strings.HasSuffix(volume, "nocopy") {
				t.Errorf("%s mounts %s without nocopy", name, volume)
			}
		}
	}
}

// loseAndRestore follows the manual, and then does it again with the loss accepted.
func (c *compose) loseAndRestore(node *container, replicas []*container) {
	t := c.t
	run := func(name string, args ...string) {
		r := c.create(name)
		r.service.Volumes = append(slices.Clone(r.service.Volumes), "backup:/backups/remit.backup")
		r.exec(args...)
	}
	for _, r := range replicas {
		r.stop()
	}
	run("streams", "backup", "/backups/remit.backup")
	node.stop()
	if err := os.RemoveAll(filepath.Join(c.volumes, "store-1")); err != nil {
		t.Fatal(err)
	}
	node.start()
	for _, name := range []string{"streams", "authority"} {
		if r := c.create(name).start(); r.Wait() == 0 || !strings.Contains(r.Log(), "the ledger is missing") {
			t.Fatalf("%s, with the ledger lost:\n%s", name, r.Log())
		}
	}

	for _, flags := range [][]string{nil, {"--accept-loss"}} {
		before := c.token()
		run("restore", slices.Concat(c.services["restore"].Entrypoint[1:], []string{"/backups/remit.backup"}, flags)...)
		c.create("streams").start().succeed()
		replicas = c.add(six...)
		if len(must.Get(c.operator(replicas[0]).ListRuns(t.Context(), &remitv1.ListRunsRequest{})).Runs) == 0 || (c.token() == before) != (flags == nil) {
			t.Errorf("after restore %v, the runs are gone or the operator's token is of the wrong epoch", flags)
		}
		for _, r := range replicas {
			r.stop()
		}
	}
}
