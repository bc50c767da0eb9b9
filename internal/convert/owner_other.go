//go:build !unix

package convert

import (
	"io/fs"
	"os"
)

func keepOwner(*os.File, fs.FileInfo) {}
