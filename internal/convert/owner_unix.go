//go:build unix

package convert

import (
	"io/fs"
	"os"
	"syscall"
)

// keepOwner gives file the owner of old, where the user may. Without it, a run
// as root in a container would leave files that their author cannot edit.
func keepOwner(file *os.File, old fs.FileInfo) {
	if stat, ok := old.Sys().(*syscall.Stat_t); ok {
		_ = file.Chown(int(stat.Uid), int(stat.Gid))
	}
}
