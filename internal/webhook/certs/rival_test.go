package certs

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// rival returns a function that puts another CA in the CRD, lets k inject, and reports whether k put its own back.
func (s *site) rival(k *Keeper) func() bool {
	ours, theirs := issue(s.T, "hook", s.now), issue(s.T, "other", s.now)
	return func() bool {
		s.Helper()
		s.plant(k, theirs)
		s.inject(k, ours)
		return slices.ContainsFunc(s.bundle(k), ours.ca.Equal)
	}
}

func TestItYieldsToAnInjectorThatTheCRDAsksFor(t *testing.T) {
	t.Parallel()
	s := newSite(t, "injector")
	k := s.replica("hook")
	var logged strings.Builder
	k.Log = funcr.New(func(_, line string) { logged.WriteString(line) }, funcr.Options{})
	annotate := func(value string) {
		patch := `{"metadata":{"annotations":{"cert-manager.io/inject-ca-from":` + value + `}}}`
		if _, err := k.crds.Patch(t.Context(), "widgets.injector.example.com", types.MergePatchType, []byte(patch), metav1.PatchOptions{}); err != nil {
			t.Fatal(err)
		}
	}
	annotate(`"default/cert"`)
	takesBack := s.rival(k)
	for range 2 {
		if !takesBack() {
			t.Fatal("it gave up before it could tell an injector from an apply")
		}
	}
	for range 3 {
		if takesBack() {
			t.Fatal("it fights the injector")
		}
		s.now = s.now.Add(time.Hour)
	}
	if n := strings.Count(logged.String(), "remove the CRD's annotation cert-manager.io/inject-ca-from"); n != 1 {
		t.Errorf("it named the injector %d times: %s", n, &logged)
	}
	annotate("null")
	if !takesBack() {
		t.Error("the cure did not bring its CA back")
	}
}

func TestItBacksOffFromAnUnknownRival(t *testing.T) {
	t.Parallel()
	s := newSite(t, "rival")
	takesBack := s.rival(s.replica("hook"))
	for i, step := range []struct {
		after time.Duration
		want  bool
	}{
		{0, true}, {0, true}, {0, false}, {firstPause, true}, {firstPause, false}, {firstPause, true},
		{time.Hour, true}, {0, false}, // after a long peace it starts over
	} {
		s.now = s.now.Add(step.after)
		if got := takesBack(); got != step.want {
			t.Fatalf("step %d: it put its CA back: %t", i, got)
		}
	}
}
