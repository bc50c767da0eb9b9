// The page needs only the embedded server, so the other tiers would repeat this.
//go:build !e2e

package project

import (
	"flag"
	"os"
	"regexp"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/testutil/testcluster"
)

var update = flag.Bool("update", false, "rewrite the output that the tutorial shows")

const tutorialPage = "../../docs/authoring.md"

var (
	fencedBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	prompt      = regexp.MustCompile(`(?m)^\$ (.*)$`)
	progress    = regexp.MustCompile(`(?m)^(working|go: downloading) .*\n`)
)

// It follows the page with the real controller-gen and Git, and then takes an API server from the first release to the third.
func TestTheTutorial(t *testing.T) {
	t.Parallel()
	r := newRepository(t, nil)
	if err := os.CopyFS(r.dir, os.DirFS("../../examples/kubebuilder-project")); err != nil {
		t.Fatal(err)
	}
	shown, err := os.ReadFile(tutorialPage)
	if err != nil {
		t.Fatal(err)
	}
	printed := fencedBlock.ReplaceAllStringFunc(string(shown), r.follow)
	if *update {
		if err := os.WriteFile(tutorialPage, []byte(printed), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if diff := gocmp.Diff(string(shown), printed); diff != "" {
		t.Errorf("(-shown +printed); go test ./internal/project -run Tutorial -update rewrites the page:\n%s", diff)
	}
	r.run("make manifests && crdshift generate && git diff --exit-code && crdshift check", 0, "PASS: 0 errors, 0 warnings")

	cluster := testcluster.Shared(t)
	first, err := crd.FromDocuments(r.documentsOf("git show v0.1.0:config/crd/bases/example.com_widgets.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	cluster.InstallCRD(t, first[0])
	widgets := func(version string) dynamic.ResourceInterface {
		return dynamic.NewForConfigOrDie(cluster.Config).Resource(schema.GroupVersionResource{Group: "example.com", Version: version, Resource: "widgets"}).Namespace("default")
	}
	sample, _ := r.documentsOf("git show v0.1.0:config/samples/widget.yaml")[0].JSON()
	widget := &unstructured.Unstructured{}
	if err := widget.UnmarshalJSON(sample); err != nil {
		t.Fatal(err)
	}
	if _, err := widgets("v1alpha1").Create(t.Context(), widget, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}

	// The embedded server has no Secrets to keep the backup in.
	r.env = append(r.env, "KUBECONFIG="+cluster.Kubeconfig)
	r.run("crdshift migrate --backup-dir backup", 0)
	if widget, err = widgets("v1").Get(t.Context(), "shop", metav1.GetOptions{}); err != nil {
		t.Fatal(err)
	}
	if diff := gocmp.Diff(map[string]any{"replicas": int64(3), "enableTLS": false}, widget.Object["spec"]); diff != "" {
		t.Errorf("(-want +stored):\n%s", diff)
	}
	r.run("crdshift diff cluster config/default --all", 0, "0 breaking, 0 safe")
}

func (r *repository) documentsOf(script string) []input.Document {
	r.Helper()
	docs, err := input.Parse(script, []byte(r.run(script, 0)))
	if err != nil {
		r.Fatal(err)
	}
	return docs
}

// follow makes the edits of a diff block, or runs the commands of a console block. It returns the block as it should be.
func (r *repository) follow(block string) string {
	parts := fencedBlock.FindStringSubmatch(block)
	switch parts[1] {
	case "diff":
		for _, hunk := range strings.Split(parts[2], "--- ")[1:] {
			name, lines, _ := strings.Cut(hunk, "\n")
			var old, next string
			for line := range strings.Lines(lines) {
				if line[0] != '+' {
					old += line[1:]
				}
				if line[0] != '-' {
					next += line[1:]
				}
			}
			r.edit(name, old, next)
		}
	case "console":
		var transcript string
		for _, line := range prompt.FindAllStringSubmatch(parts[2], -1) {
			status := 0
			if strings.HasSuffix(line[1], "# exits 1") {
				status = 1
			}
			transcript += line[0] + "\n" + progress.ReplaceAllString(r.run(line[1], status), "")
		}
		return "```console\n" + transcript + "```"
	}
	return block
}
