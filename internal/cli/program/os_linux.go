package program

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// Shield keeps this process's memory and first environment, where the agent's
// token is, from other processes of the same user.
func Shield() error { return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }

// ownGroup starts a session too: a background group that read the agent's terminal would be stopped, and hang.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
}
