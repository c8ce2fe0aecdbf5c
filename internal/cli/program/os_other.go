//go:build unix && !linux

package program

import "syscall"

// Shield does nothing on this system.
func Shield() error { return nil }

func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
