package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
)

// dist writes an archive for each platform, and their checksums.
func (r *release) dist() error {
	license, err := os.ReadFile(filepath.Join(r.root, "LICENSE"))
	if err != nil {
		return err
	}
	var checksums []byte
	for _, p := range r.platforms {
		binary, err := r.build(p)
		if err != nil {
			return err
		}
		pack, extension, entries := r.tarGz, "tar.gz", []entry{
			{name: "crdshift", mode: 0o755, data: binary},
			// kubectl finds a plugin, and its completion, by these names.
			{name: "kubectl-crdshift", mode: 0o777, link: "crdshift"},
			{name: "kubectl_complete-crdshift", mode: 0o777, link: "crdshift"},
		}
		if p.os == "windows" {
			pack, extension, entries = r.zip, "zip", []entry{{name: "crdshift.exe", mode: 0o755, data: binary}}
		}
		archive, err := pack(append(entries, entry{name: "LICENSE", mode: 0o644, data: license}))
		if err != nil {
			return err
		}
		name := fmt.Sprintf("crdshift_%s_%s_%s.%s", r.version, p.os, p.arch, extension)
		if err := r.write(name, archive); err != nil {
			return err
		}
		checksums = fmt.Appendf(checksums, "%x  %s\n", sha256.Sum256(archive), name)
	}
	return r.write("checksums.txt", checksums)
}

func (r *release) write(name string, data []byte) error {
	path := filepath.Join(r.out, name)
	fmt.Fprintln(r.log, "writing", path)
	return os.WriteFile(path, data, 0o644)
}
