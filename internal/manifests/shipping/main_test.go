//go:build node

package shipping

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"runtime"
	"testing"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"
)

const image = "node.invalid/crdshift:test"

var client dynamic.Interface

func TestMain(m *testing.M) {
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		log.Fatal(err)
	}
	config.QPS = -1
	client = dynamic.NewForConfigOrDie(config)
	if err := loadOperator(); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

// loadOperator gives the node the image of the tests' operator, with a tag for each release.
func loadOperator() error {
	path, err := exec.LookPath("operator")
	if err != nil {
		return err
	}
	binary, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	layer := archive(map[string][]byte{"operator": binary})
	config := fmt.Appendf(nil, `{"architecture": %q, "os": "linux", "config": {"Entrypoint": ["/operator"]}, "rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]}}`,
		runtime.GOARCH, sha256.Sum256(layer))
	manifest := `[{"Config": "config.json", "RepoTags": ["node.invalid/operator:1.0.0", "node.invalid/operator:2.0.0"], "Layers": ["layer.tar"]}]`
	load := exec.Command("ctr", "images", "import", "-")
	load.Stdin = bytes.NewReader(archive(map[string][]byte{"layer.tar": layer, "config.json": config, "manifest.json": []byte(manifest)}))
	if out, err := load.CombinedOutput(); err != nil {
		return errors.Join(err, errors.New(string(out)))
	}
	return nil
}

func archive(files map[string][]byte) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for name, data := range files { // writing to memory does not fail
		_ = w.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(data))})
		_, _ = w.Write(data)
	}
	_ = w.Close()
	return out.Bytes()
}
