package main

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

const reshaping = "../../testdata/reshaping/"

func TestExpandPrintsTheCRDAndThenItsConfiguration(t *testing.T) {
	files := []string{"-m", reshaping + "migration.yaml", "--old-crd", reshaping + "old-crd.yaml", "--crd", reshaping + "new-crd.yaml"}
	for _, command := range [][]string{
		{"expand", "--webhook-service", "shop/hook"},
		{"manifests", "webhook", "--accept-old-writes", "--image", "image", "-n", "shop", "--name", "hook"},
	} {
		got := crdshift(t, "", append(command, files...)...)
		definition, configuration := strings.Index(got.stdout, "kind: CustomResourceDefinition"), strings.Index(got.stdout, "kind: MutatingWebhookConfiguration")
		if got.status != 0 || definition < 0 || configuration < definition || !strings.Contains(got.stdout, "namespace: shop\n      path: /admit/") {
			t.Fatalf("%s: got %+v", command[0], got)
		}
		printed, err := crd.Load(writeFiles(t, map[string]string{"out.yaml": got.stdout}))
		given, givenErr := crd.Load(reshaping + "new-crd.yaml")
		if err != nil || givenErr != nil || !crd.IsExpanded(printed[0]) || printed[0].Annotations[marks.IncludesAnnotation] != "reshaping" {
			t.Fatalf("%s: %v, %v: %s", command[0], err, givenErr, got.stdout)
		}
		if diff := cmp.Diff(given[0].Spec, crd.Contracted(printed[0]).Spec); diff != "" {
			t.Errorf("%s: the contracted CRD (-want +got):\n%s", command[0], diff)
		}
	}
}

func TestAcceptingOldWritesNeedsAWebhookAndAnOldShape(t *testing.T) {
	const across = "../../testdata/across-versions/"
	within := []string{"-m", reshaping + "migration.yaml", "--crd", reshaping + "new-crd.yaml", "--image", "image"}
	for want, args := range map[string][]string{
		"pass --accept-old-writes":          append([]string{"manifests", "webhook"}, within...),
		"--accept-old-writes needs -m, and": append([]string{"manifests", "job", "--accept-old-writes"}, within...),
		"no Migration within a version":     {"expand", "-m", across, "--old-crd", across, "--crd", across, "--webhook-service", "a/b"},
	} {
		wantOutcome(t, crdshift(t, "", args...), 2, "", want)
	}
}
