package main

import (
	"bytes"
	"debug/elf"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// nonRoot is numeric, which a pod's runAsNonRoot can verify.
const nonRoot = "65532:65532"

// image writes an OCI layout that holds all platforms, and for each a tarball to load.
func (r *release) image() error {
	tag, err := name.NewTag(r.repository + ":" + strings.ReplaceAll(r.version, "+", "_"))
	if err != nil {
		return err
	}
	index := mutate.IndexMediaType(empty.Index, types.OCIImageIndex)
	for _, p := range r.platforms {
		image, err := r.imageFor(p)
		if err != nil {
			return err
		}
		var archive bytes.Buffer
		if err := tarball.Write(tag, image, &archive); err != nil {
			return err
		}
		if err := r.write("image-"+p.arch+".tar", archive.Bytes()); err != nil {
			return err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: p.os, Architecture: p.arch}}})
	}
	dir := filepath.Join(r.out, "image")
	fmt.Fprintf(r.log, "writing %s, as %s\n", dir, tag)
	if err := os.RemoveAll(filepath.Join(dir, "blobs")); err != nil {
		return err
	}
	path, err := layout.Write(dir, empty.Index)
	if err != nil {
		return err
	}
	return path.AppendIndex(index, layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": tag.TagStr()}))
}

func (r *release) imageFor(p platform) (v1.Image, error) {
	if p.os != "linux" {
		return nil, fmt.Errorf("an image is for linux, not %s", p.os)
	}
	binary, err := r.build(p)
	if err != nil {
		return nil, err
	}
	if !isStatic(binary) {
		fmt.Fprintln(r.log, "warning: this binary needs a C library, which the image lacks: build it with CGO_ENABLED=0")
	}
	license, err := os.ReadFile(filepath.Join(r.root, "LICENSE"))
	if err != nil {
		return nil, err
	}
	content, err := r.tarGz([]entry{{name: "crdshift", mode: 0o755, data: binary}, {name: "LICENSE", mode: 0o644, data: license}})
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer))
	if err != nil {
		return nil, err
	}
	base, err := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON), &v1.ConfigFile{
		OS: p.os, Architecture: p.arch, Created: v1.Time{Time: r.time}, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{"/crdshift"}, User: nonRoot, WorkingDir: "/", Env: []string{"PATH=/"},
			Labels: map[string]string{
				"org.opencontainers.image.title":    "crdshift",
				"org.opencontainers.image.version":  r.version,
				"org.opencontainers.image.licenses": "Apache-2.0",
			},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.Append(base, mutate.Addendum{Layer: layer, History: v1.History{Created: v1.Time{Time: r.time}, CreatedBy: "make image"}})
}

func isStatic(binary []byte) bool {
	file, err := elf.NewFile(bytes.NewReader(binary))
	return err == nil && file.Section(".interp") == nil
}
