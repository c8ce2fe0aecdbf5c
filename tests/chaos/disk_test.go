//go:build linux

package chaos_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/remit/remit/pkg/client"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/tests/internal/must"
)

const (
	diskBytes    = 64 << 20
	inNamespaces = "CHAOS_IN_NAMESPACES"
)

// smallDisk gives a folder on a tmpfs of its own. Mounting needs no root in new
// user and mount namespaces, so the test is run again in those, and ends here outside them.
func smallDisk(t *testing.T) (dir string, inside bool) {
	if os.Getenv(inNamespaces) != "" {
		dir = t.TempDir()
		if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprint("size=", diskBytes)); err != nil {
			t.Skipf("cannot mount a tmpfs: %v", err)
		}
		t.Cleanup(func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) })
		return dir, true
	}
	again := exec.Command(must.Get(os.Executable()), "-test.v", "-test.run=^"+t.Name()+"$")
	again.Env = append(os.Environ(), inNamespaces+"=1")
	again.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}, GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	out, err := again.CombinedOutput()
	t.Logf("%s", out)
	switch _, ran := errors.AsType[*exec.ExitError](err); {
	case ran:
		t.Fail()
	case err != nil:
		t.Skipf("this system allows no user namespace, so there is no small disk to fill: %v", err)
	case strings.Contains(string(out), "--- SKIP"):
		t.SkipNow()
	}
	return "", false
}

// fill leaves no room in dir, until empty is called.
func fill(t *testing.T, dir string) (empty func()) {
	ballast := filepath.Join(dir, "ballast")
	if err := os.WriteFile(ballast, make([]byte, diskBytes), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("the disk did not fill: %v", err)
	}
	return func() { must.Get(0, os.Remove(ballast)) }
}

func TestAFullDiskRefusesClearlyAndLosesNothing(t *testing.T) {
	t.Parallel()
	disk, inside := smallDisk(t)
	if !inside {
		return
	}
	tools := newUpstream(t, briefly)
	d, ctx := startDev(t, filepath.Join(disk, "data"), tools), t.Context()
	must.Get(d.operator.CreateChannel(ctx, &remitv1.CreateChannelRequest{Name: "news"}))
	l, held := startLoad(t, d.operator, tools, 4), d.checkpoint()
	publish := func(bytes int) error {
		_, err := d.operator.Publish(ctx, &remitv1.PublishRequest{Name: "news", Payload: markJSON(strings.Repeat("x", bytes))})
		return err
	}

	for range 2 {
		l.progress(10)
		empty := fill(t, disk)
		// A small payload rides in the ledger, and a large one goes to the payload store.
		for _, bytes := range []int{1 << 10, 1 << 20} {
			var err error
			await(t, "a refusal", func() bool { err = publish(bytes); return err != nil })
			if !client.Temporary(err) || !strings.Contains(client.Message(err), "full") {
				t.Errorf("a message of %d bytes was refused with %v", bytes, err)
			}
		}
		if _, err := d.operator.GetFlow(ctx, &remitv1.GetFlowRequest{Name: "order"}); err != nil {
			t.Errorf("reading from a full disk: %v", err)
		}
		empty()
		await(t, "writes to work again", func() bool { return publish(1<<10) == nil && publish(1<<20) == nil })
	}
	l.progress(10)
	l.finish()
	d.kill() // what is on the disk must do
	d.start()
	l.check(held)
}

func TestAGatewayThatStartsOnAFullDiskGoesOnOnceItIsFreed(t *testing.T) {
	t.Parallel()
	disk, inside := smallDisk(t)
	if !inside {
		return
	}
	d, ctx := startDev(t, filepath.Join(disk, "data"), newUpstream(t, briefly)), t.Context()
	must.Get(d.operator.CreateChannel(ctx, &remitv1.CreateChannelRequest{Name: "news"}))
	d.kill()
	must.Get(0, os.Remove(filepath.Join(disk, "data", "nats.url"))) // as a clean stop does
	empty := fill(t, disk)
	d.start()
	empty()
	for range 4 { // more than was free at the start
		await(t, "a write", func() bool {
			_, err := d.operator.Publish(ctx, &remitv1.PublishRequest{Name: "news", Payload: markJSON(strings.Repeat("x", 1<<20))})
			return err == nil
		})
	}
	await(t, "the address for backups", func() bool { _, err := os.Stat(filepath.Join(disk, "data", "nats.url")); return err == nil })
}
