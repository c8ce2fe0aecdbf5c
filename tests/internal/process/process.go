//go:build linux

// Package process runs real processes for tests. None outlives the test that started it.
package process

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

const (
	// Patience bounds a wait for something that takes moments on an idle machine.
	Patience = 2 * time.Minute
	// tailLines is how much of each log a failed test shows.
	tailLines = 12
)

// Process is a child, with its standard error in a file.
type Process struct {
	Name string

	t         testing.TB
	cmd       *exec.Cmd
	log       string
	firstLine chan string
	exited    chan struct{}
}

// Start runs cmd, and kills it when the test ends.
func Start(t testing.TB, name string, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{Name: name, t: t, cmd: cmd, firstLine: make(chan string, 1), exited: make(chan struct{})}
	log, err := os.CreateTemp(t.ArtifactDir(), name+"-*.log")
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	p.log, cmd.Stderr, cmd.SysProcAttr = log.Name(), log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatalf("start %s: %v", name, err)
	}
	go func() {
		defer close(p.exited)
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			select {
			case p.firstLine <- lines.Text():
			default:
			}
		}
		_ = cmd.Wait() // Wait gives the exit code
	}()
	t.Cleanup(func() {
		p.Kill()
		if lines := strings.Split(strings.TrimSpace(p.Log()), "\n"); t.Failed() && lines[0] != "" {
			t.Logf("%s ends:\n%s", filepath.Base(p.log), strings.Join(lines[max(0, len(lines)-tailLines):], "\n"))
		}
	})
	return p
}

// FirstLine waits for the first line of standard output. It may be called once.
func (p *Process) FirstLine() string {
	p.t.Helper()
	select {
	case line := <-p.firstLine:
		return line
	case <-p.exited:
		p.t.Fatalf("%s ended with code %d before it was ready", p.Name, p.Wait())
	case <-time.After(Patience):
		p.t.Fatalf("%s is not ready after %v", p.Name, Patience)
	}
	return ""
}

// Signal does nothing to a process that has ended.
func (p *Process) Signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

// Kill is kill -9, and returns once the process has gone.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.exited
}

// Exited is closed once the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Wait gives the exit code, which is -1 after a fatal signal.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.t.Fatalf("%s still runs after %v", p.Name, Patience)
	}
	return p.cmd.ProcessState.ExitCode()
}

// PID gives the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Log gives its standard error so far.
func (p *Process) Log() string {
	text, _ := os.ReadFile(p.log) // empty if the test's folder has gone
	return string(text)
}
