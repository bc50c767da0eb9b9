package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdshift/crdshift/internal/doctor/hazard/shell"
	"github.com/crdshift/crdshift/internal/phrase"
)

// stuckObject is a finding that waits to learn about the object's dependents.
type stuckObject struct {
	Finding
	uid        types.UID
	namespace  string
	refused    bool
	dependents tally
}

func (e *exam) overdue(o metav1.Object) (string, bool) {
	deleted := o.GetDeletionTimestamp()
	if deleted == nil || len(o.GetFinalizers()) == 0 || e.now.Sub(deleted.Time) < e.StuckAfter {
		return "", false
	}
	return fmt.Sprintf("deleted %s ago, and held by %s", e.now.Sub(deleted.Time).Round(time.Second), strings.Join(o.GetFinalizers(), ", ")), true
}

// isCollectors reports whether a finalizer is the garbage collector's. No cure removes
// one: without orphan, the dependents that were to be spared are deleted.
func isCollectors(finalizer string) bool {
	return finalizer == metav1.FinalizerOrphanDependents || finalizer == metav1.FinalizerDeleteDependents
}

func (s *scan) checkTerminating(ctx context.Context, o *object) {
	held, overdue := s.overdue(o)
	if !overdue || !s.room(StuckTerminating) {
		return
	}
	release := []shell.Operation{shell.Test("/metadata/uid", o.GetUID())}
	for i, finalizer := range slices.Backward(o.GetFinalizers()) {
		if at := fmt.Sprintf("/metadata/finalizers/%d", i); !isCollectors(finalizer) {
			release = append(release, shell.Test(at, finalizer), shell.Remove(at))
		}
	}
	stuck := &stuckObject{uid: o.GetUID(), namespace: o.namespace, Finding: Finding{
		Code: StuckTerminating, Severity: Error, Object: o.String(),
		Cause:    "its deletion is held by a finalizer that nothing removes",
		Evidence: []string{held},
		Advice:   "Get its operator running if you can: removing the finalizer by hand skips the operator's clean-up.",
		Cure:     s.cluster.Shell.Patch(s.kind.name, o.namespace, o.name, release...),
	}}
	if !slices.ContainsFunc(o.GetFinalizers(), func(finalizer string) bool { return !isCollectors(finalizer) }) {
		stuck.Cure, stuck.Advice = "", "That finalizer is the garbage collector's, and decides what becomes of the object's dependents. Leave it, and see what keeps the collector from its work."
	}
	switch err := s.dryRun(ctx, o.target, release); {
	case err == nil:
		stuck.Evidence = append(stuck.Evidence, "the API server would accept the finalizer's removal")
	case denied(err):
		s.skip(err, StuckTerminating)
	case apierrors.IsNotFound(err) && !strings.HasPrefix(err.Error(), "namespaces "):
		return // it has gone meanwhile
	default:
		stuck.refused, stuck.Cure = true, ""
		stuck.Cause = "its deletion is held by a finalizer whose removal the API server refuses"
		stuck.Evidence = append(stuck.Evidence, err.Error())
		stuck.Advice = "Settle that refusal, and the operator can finish the deletion."
		if apierrors.IsNotFound(err) {
			stuck.Advice = "Its namespace is gone, and no write passes until that exists again."
			stuck.Cure = s.cluster.Shell.Command("kubectl", "create", "namespace", o.namespace)
		}
	}
	s.stuck = append(s.stuck, stuck)
}

func (s *scan) checkTerminatingCRD() {
	if held, overdue := s.overdue(s.live); overdue {
		s.add(Finding{
			Code: StuckTerminating, Severity: Error, Object: s.kind.object(),
			Cause:    "the CRD is being deleted, and no object of it can be created until that is over",
			Evidence: []string{held, fmt.Sprintf("objects left: %d", s.objects)},
			Advice:   "It goes when its last object has gone. Then install it again.",
		})
	}
}

// explainStuck looks for what the stuck objects own, and reports them.
func (e *exam) explainStuck(ctx context.Context) {
	byUID, namespaces := map[types.UID]*stuckObject{}, map[string]bool{}
	for _, stuck := range e.stuck {
		byUID[stuck.uid], namespaces[stuck.namespace] = stuck, true
	}
	// A cluster-scoped owner can have dependents anywhere.
	if namespaces[metav1.NamespaceAll] {
		namespaces = map[string]bool{metav1.NamespaceAll: true}
	}
	searchedAll := true
	for _, namespace := range slices.Sorted(maps.Keys(namespaces)) {
		search := func(kind string, resource schema.GroupVersionResource) {
			err := e.eachMetadata(ctx, resource, namespace, func(o *metav1.PartialObjectMetadata) {
				for _, owner := range o.OwnerReferences {
					if stuck := byUID[owner.UID]; stuck != nil {
						stuck.dependents.add(phrase.Object(kind, o.Namespace, o.Name))
					}
				}
			})
			e.skip(err, StuckTerminating)
			searchedAll = searchedAll && err == nil
		}
		for _, d := range commonDependents {
			search(d.kind, d.resource)
		}
		for _, k := range e.kinds {
			if k.sample != nil && (k.namespaced || namespace == metav1.NamespaceAll) {
				search(k.Kind, k.sample.resource)
			}
		}
	}
	for _, stuck := range e.stuck {
		if stuck.dependents.count > 0 {
			stuck.Evidence = append(stuck.Evidence, "it still owns "+stuck.dependents.String())
			if !stuck.refused {
				stuck.Cause, stuck.Cure = "its deletion is held by a finalizer, which may be waiting for the objects that it owns", ""
				stuck.Advice = "See why those are not gone: the operator may be down, or they may be stuck themselves."
			}
		} else if !searchedAll && !stuck.refused && stuck.Cure != "" {
			stuck.Cure = ""
			stuck.Advice += " It also has the garbage collector delete what the object owns, which could not be looked for."
		}
		e.add(stuck.Finding)
	}
}
