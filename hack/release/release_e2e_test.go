//go:build e2e

package main

import (
	"archive/tar"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/crdshift/crdshift/internal/testutil/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// pack runs a command on the binary that the tests have, since cross-compiling takes minutes.
func pack(t *testing.T, command string) string {
	t.Helper()
	dir := t.TempDir()
	if err := run([]string{command, "-binary", testcluster.Binary(t), "-version", "v1.2.3", "-out", dir}, t.Output()); err != nil {
		t.Fatal(err)
	}
	return dir
}

// extract copies a file out of an image, with its mode.
func extract(t *testing.T, image v1.Image, name, to string) {
	t.Helper()
	content := mutate.Extract(image)
	defer content.Close()
	for files := tar.NewReader(content); ; {
		if header := must(files.Next()); "/"+header.Name == name {
			if err := os.WriteFile(to, must(io.ReadAll(files)), header.FileInfo().Mode()); err != nil {
				t.Fatal(err)
			}
			return
		}
	}
}

func TestTheImagesBinaryMigratesOutsideTheCheckout(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the image is for linux")
	}
	dir := pack(t, "image")
	outer := must(layout.ImageIndexFromPath(filepath.Join(dir, "image")))
	index := must(outer.ImageIndex(must(outer.IndexManifest()).Manifests[0].Digest))
	manifest := must(index.IndexManifest()).Manifests[0]
	image := must(index.Image(manifest.Digest))
	if err := validate.Index(index, validate.Fast); err != nil {
		t.Fatal(err)
	}
	config := must(image.ConfigFile()).Config
	if diff := cmp.Diff([]string{"linux/" + runtime.GOARCH, "65532:65532"}, []string{manifest.Platform.String(), config.User}); diff != "" {
		t.Error(diff)
	}
	if loadable := must(tarball.ImageFromPath(filepath.Join(dir, "image-"+runtime.GOARCH+".tar"), nil)); must(loadable.ConfigName()) != must(image.ConfigName()) {
		t.Error("the tarball holds another image than the layout")
	}

	work := t.TempDir()
	extract(t, image, config.Entrypoint[0], filepath.Join(work, "entrypoint"))
	if err := os.CopyFS(work, os.DirFS("testdata")); err != nil {
		t.Fatal(err)
	}
	got := testcluster.Shared(t).Run(t, "cd "+work+`
		kubectl create -f crd.yaml >&2
		timeout 120 sh -c "until kubectl wait --for condition=Established -f crd.yaml; do sleep 1; done" >&2
		kubectl create -f widget.yaml >&2
		sed s/size/replicas/ crd.yaml >new-crd.yaml
		env -i ./entrypoint migrate --kubeconfig "$KUBECONFIG" -m migration.yaml --crd new-crd.yaml --settle 100ms >&2
		kubectl get widget a -o jsonpath={.spec}`)
	if want := `{"replicas":2}`; got != want {
		t.Errorf("the migrated spec is %s, want %s", got, want)
	}
}

func TestTheArchiveWorksAsAKubectlPlugin(t *testing.T) {
	got := testcluster.Shared(t).Run(t, "cd "+pack(t, "dist")+`
		sha256sum -c checksums.txt
		tar xzf crdshift_v1.2.3_*.tar.gz
		export PATH=$PWD:$PATH
		kubectl crdshift version
		kubectl crdshift convert --help
		kubectl __complete crdshift conv`)
	for _, want := range []string{"tar.gz: OK", runtime.GOOS + "/" + runtime.GOARCH, "Usage:\n  kubectl crdshift convert", "\nconvert\t"} {
		if !strings.Contains(got, want) {
			t.Errorf("the output lacks %q:\n%s", want, got)
		}
	}
}

func TestABinaryWithEtcdIsRefused(t *testing.T) {
	if err := checkModules([]*debug.Module{{Path: "k8s.io/api"}, {Path: "go.etcd.io/etcd/server/v3"}}); err == nil {
		t.Error("it was let through")
	}
}

// go install refuses a module that has either directive.
func TestTheModuleCanBeInstalled(t *testing.T) {
	description := must(output("go", "mod", "edit", "-json"))
	for _, directive := range []string{`"Replace": [`, `"Exclude": [`} {
		if strings.Contains(description, directive) {
			t.Errorf("go.mod has %s", directive)
		}
	}
}
