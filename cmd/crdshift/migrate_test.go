package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/crdshift/crdshift/internal/testutil/testcluster"
)

const exampleRelease = "../../testdata/within-version/release.yaml"

func kubeconfigFor(t *testing.T, address string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	if err := testcluster.WriteKubeconfig(path, &rest.Config{Host: address}, ""); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestMigrateStopsAtAMistakeBeforeItContactsAnything(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("it asked for %s", r.URL) }))
	defer server.Close()
	release, err := os.ReadFile(exampleRelease)
	if err != nil {
		t.Fatal(err)
	}
	dir := writeFiles(t, map[string]string{
		"step.yaml": strings.Replace(string(release), "- move:", "- rename:", 1),
		"kind.yaml": strings.Replace(string(release), "  kind: Widget\n", "  kind: Wigdet\n", 1),
	})
	for want, args := range map[string][]string{
		`step.yaml:32: unknown step or key "rename"`: {"-m", filepath.Join(dir, "step.yaml")},
		"Wigdet.example.com, which is none of":       {"-m", filepath.Join(dir, "kind.yaml")},
		"write deployment/NAME":                      {"--stop", "pod/x"},
		"write NAMESPACE/NAME":                       {"--webhook-service", "x/"},
		"--concurrency has to be":                    {"--concurrency", "0"},
	} {
		log := filepath.Join(t.TempDir(), "log")
		got := crdshift(t, "", append([]string{"migrate", "--crd", exampleRelease, "--kubeconfig", kubeconfigFor(t, server.URL), "--termination-log", log}, args...)...)
		logged, _ := os.ReadFile(log)
		if got.status != 2 || got.stdout != "" || !strings.Contains(got.stderr, want) || !strings.Contains(string(logged), want) {
			t.Errorf("%q: got %+v and the log %q, want status 2 and %q", args, got, logged, want)
		}
	}
}

func TestWithNoClusterARunCannotStart(t *testing.T) {
	kubeconfig := kubeconfigFor(t, fmt.Sprint("https://127.0.0.1:", testcluster.FreePort(t)))
	for _, args := range [][]string{{"plan", "--crd", exampleRelease}, {"migrate", "--crd", exampleRelease}, {"rollback", "widgets.example.com"}} {
		if got := crdshift(t, "", append(args, "--kubeconfig", kubeconfig)...); got.status != 2 || !strings.Contains(got.stderr, "cannot reach the cluster") {
			t.Errorf("%q: got %+v", args, got)
		}
	}
}
