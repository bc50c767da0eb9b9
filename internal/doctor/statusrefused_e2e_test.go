//go:build e2e

package doctor_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"

	"github.com/crdshift/crdshift/internal/doctor"
	"github.com/crdshift/crdshift/internal/testutil/testcluster"
)

const (
	oldStatus = `{"ready": 1, "connector": 1}`
	newStatus = `{"ready": 2, "connector": null}`
)

// withStatus is a CRD whose status requires these fields.
func withStatus(required string) string {
	return strings.Replace(plainCRD, "x-kubernetes-preserve-unknown-fields: true", "required: ["+required+"], properties: {ready: {type: integer}, connector: {type: integer}}", 1)
}

func (s *site) writeStatus(name, status string) error {
	widgets := dynamic.NewForConfigOrDie(s.cluster.Config).Resource(schema.GroupVersionResource{Group: s.expand("GROUP"), Version: "v1", Resource: "widgets"})
	_, err := widgets.Namespace(s.expand("NS")).Patch(s.Context(), name, types.MergePatchType, []byte(`{"status":`+status+`}`), metav1.PatchOptions{}, "status")
	return err
}

// newOperatorSite has a Widget a, to which the old operator has given a status.
func newOperatorSite(t *testing.T) *site {
	s := parallelSite(t)
	s.install(withStatus("connector"))
	s.apply(widget("name: a", "size: 1"))
	if err := s.writeStatus("a", oldStatus); err != nil {
		t.Fatal(err)
	}
	return s
}

// refuse is the new operator, which leaves out a field that the CRD requires.
func (s *site) refuse(name string, times int) (err error) {
	s.Helper()
	for range times {
		if err = s.writeStatus(name, newStatus); !apierrors.IsInvalid(err) {
			s.Fatalf("the API server answers %v", err)
		}
	}
	return err
}

func TestRefusedStatusOfANewObject(t *testing.T) {
	s := newOperatorSite(t)
	s.apply(widget("name: b", "size: 1"))
	_ = s.refuse("b", 10)
	s.finds(named, doctor.StatusRefused, "refused 10 status writes", "never given a status: Widget NS/b")

	s.write("new.yaml", withStatus("ready"))
	s.cure(s.finds("--crd DIR/new.yaml", doctor.StatusRefused))
	if err := s.writeStatus("b", newStatus); err != nil {
		t.Fatal(err)
	}
	s.healthy(named)
	stderr := s.sh("crdshift doctor --observe 0s widgets.GROUP 2>&1")
	if !strings.Contains(stderr, "Not a finding") || !strings.Contains(stderr, "With --crd") {
		t.Errorf("want a word on the old count, and on --crd:\n%s", stderr)
	}
}

func TestRefusalsThatGoOn(t *testing.T) {
	s := newOperatorSite(t)
	_ = s.refuse("a", 10)
	s.healthy(named)
	ctx, stop := context.WithCancel(t.Context())
	var operator sync.WaitGroup
	defer operator.Wait()
	defer stop()
	operator.Go(func() {
		wait.UntilWithContext(ctx, func(context.Context) { _ = s.writeStatus("a", newStatus) }, 50*time.Millisecond)
	})
	s.finds(named+" --observe 300ms", doctor.StatusRefused, "while doctor watched")
}

// warn records a Warning Event on the Widget a, later than its status.
func (s *site) warn(name, message string) {
	s.apply(fmt.Sprintf("{apiVersion: v1, kind: Event, metadata: {name: %s}, type: Warning, involvedObject: {namespace: NS, name: a}, lastTimestamp: %q, message: %q}",
		name, time.Now().Add(time.Second).UTC().Format(time.RFC3339), message))
}

func TestOnlyEventsAboutTheStatusCount(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		errors string
		counts bool
	}{
		"one":             {"status.connector: Required value", true},
		"after the spec":  {"[spec.size: Required value, status.ready: Required value]", true},
		"one on 1.29":     {"connector: Required value", true},
		"several on 1.29": {"[ready: Invalid value: a, b: c, connector: Required value]", true},
		"spec alone":      {"[spec.size: Required value, metadata.labels: Invalid value: a]", false},
		"another field":   {"statusPage: Required value", false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newOperatorSite(t)
			s.warn("first", `Widget.GROUP "a" is invalid: `+c.errors)
			s.warn("second", `Widget.GROUP "a" is invalid: spec.size: Required value`)
			if c.counts {
				s.finds(named, doctor.StatusRefused, c.errors)
			} else {
				s.healthy(named)
			}
		})
	}
}

func TestRefusalInAnEvent(t *testing.T) {
	s := newOperatorSite(t)
	refusal := s.refuse("a", 1)
	s.warn("e", "updating status: "+refusal.Error())
	s.finds(named, doctor.StatusRefused, "Events tell of it for Widget NS/a", "connector: Required value")

	ready := 1
	testcluster.Eventually(t, func() error {
		ready++
		if err := s.writeStatus("a", fmt.Sprintf(`{"ready": %d}`, ready)); err != nil {
			return err
		}
		if text := printed(s.doctor(named)); text != "" {
			return fmt.Errorf("the Event outlives a status that was accepted:\n%s", text)
		}
		return nil
	})
}

func TestAnObjectWithNoStatusCountsOnlyIfItsKindHasAnOperator(t *testing.T) {
	s := parallelSite(t)
	s.install(withStatus("connector"))
	s.apply(widget("name: a", "size: 1"))
	s.healthy(named)
	if err := s.writeStatus("a", oldStatus); err != nil {
		t.Fatal(err)
	}
	s.apply(widget("name: b", "size: 1"))
	s.healthy(named + " --stuck-after 1h")
	s.finds(named, doctor.NotReconciled, "(warning): Widget NS/b", "never been given a status")
}
