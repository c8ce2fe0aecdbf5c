//go:build !linux

package host

func freeBytes(string) uint64 { return 0 }
