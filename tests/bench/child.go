package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

const stopWithin = 30 * time.Second

// child is this program again, in one of its roles.
type child struct {
	name string
	cmd  *exec.Cmd
	out  *bufio.Reader
}

func (b *bench) spawn(name, role string, args ...string) (*child, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	b.children++
	cmd := exec.CommandContext(b.ctx, cmp.Or(b.executable, self), args...)
	cmd.Stderr = os.Stderr
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "REMIT_") }),
		roleVariable+"="+role, profileVariable+"="+b.profilePath(fmt.Sprint(name, "-", b.children)))
	_, inErr := cmd.StdinPipe() // it ends when this closes
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return nil, err
	}
	c := &child{name: name, cmd: cmd, out: bufio.NewReader(out)}
	b.cleanups = append(b.cleanups, c.stop)
	return c, nil
}

// stop fails unless the child ends cleanly, or the next start would be timed after a crash.
func (c *child) stop() error {
	_ = c.cmd.Process.Signal(syscall.SIGTERM) // Wait tells of one that has ended
	kill := time.AfterFunc(stopWithin, func() { _ = c.cmd.Process.Kill() })
	err := c.cmd.Wait()
	if !kill.Stop() {
		return fmt.Errorf("%s did not stop within %v, and was killed", c.name, stopWithin)
	}
	if err != nil {
		return fmt.Errorf("%s did not stop cleanly: %w", c.name, err)
	}
	return nil
}

func (b *bench) profilePath(name string) string {
	if b.profiles == "" {
		return ""
	}
	return filepath.Join(b.profiles, name)
}

// ready waits for the line that says so, which gives its addresses.
func (c *child) ready() (addresses map[string]string, err error) {
	line, err := c.out.ReadBytes('\n')
	if err != nil {
		return nil, fmt.Errorf("%s ended before it was ready", c.name)
	}
	return addresses, json.Unmarshal(line, &addresses)
}
