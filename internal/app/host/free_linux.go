package host

import "syscall"

// freeBytes gives the room in a folder, or 0 if it is gone.
func freeBytes(folder string) uint64 {
	var fs syscall.Statfs_t
	if syscall.Statfs(folder, &fs) != nil {
		return 0
	}
	return fs.Bavail * uint64(fs.Bsize)
}
