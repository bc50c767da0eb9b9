package doctor

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/crdshift/crdshift/internal/schema/crd"
)

func (s *scan) checkReconciled(ctx context.Context, o *object) {
	// Without the subresource, writing status raises the generation too.
	if o.GetDeletionTimestamp() != nil || !hasStatus(crd.Version(s.live, o.version)) {
		return
	}
	observed, reported := observedGeneration(o)
	waiting := s.now.Sub(o.lastWrite(false))
	if !reported || observed >= o.GetGeneration() || waiting < s.StuckAfter {
		return
	}
	s.kind.status.behind.add(o.String())
	if !s.room(NotReconciled) {
		return
	}
	f := Finding{
		Code: NotReconciled, Severity: Error, Object: o.String(),
		Cause:    "its operator has not acted on its latest spec",
		Evidence: []string{fmt.Sprintf("generation is %d and observedGeneration %d, %s after the last edit", o.GetGeneration(), observed, waiting.Round(time.Second))},
		Advice:   "Settle the findings above first. Then see that the operator runs, read its log, and pass --service-account to check its permissions.",
	}
	switch err := s.dryRun(ctx, o.target, nil, "status"); {
	case denied(err):
		s.skip(err, NotReconciled)
	case err != nil && !apierrors.IsNotFound(err):
		f.Evidence = append(f.Evidence, "a status update would be refused: "+err.Error())
	}
	s.add(f)
}

// observedGeneration is that of the status, or else the highest of its conditions.
func observedGeneration(o *object) (generation int64, reported bool) {
	if generation, found, _ := unstructured.NestedInt64(o.Object, "status", "observedGeneration"); found {
		return generation, true
	}
	value, _, _ := unstructured.NestedFieldNoCopy(o.Object, "status", "conditions")
	conditions, _ := value.([]any)
	for _, condition := range conditions {
		fields, _ := condition.(map[string]any)
		if observed, ok := fields["observedGeneration"].(int64); ok {
			generation, reported = max(generation, observed), true
		}
	}
	return generation, reported
}
