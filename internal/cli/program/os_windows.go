package program

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// Shield does nothing on this system.
func Shield() error { return nil }

func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

func stopGroup(leader *os.Process) error {
	return exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(leader.Pid)).Run()
}

// killGroup does nothing: Windows finds a tree only through its leader, which has ended.
func killGroup(*os.Process) {}
