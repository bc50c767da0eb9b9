package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/phrase"
)

// checkRun reports what the last run left on a CRD, and whether a bridge may stand.
func (e *exam) checkRun(ctx context.Context, k *kind, live *apiextensionsv1.CustomResourceDefinition) (bridged bool) {
	run, err := marks.ReadRun(live.Annotations)
	if err != nil {
		e.skip(fmt.Errorf("CRD %s: %w", k.name, err), UnfinishedMigration)
	}
	if run == nil {
		return false
	}
	if run.State == marks.Finished {
		for _, w := range run.Stopped {
			e.checkStopped(ctx, w, run)
		}
		return false
	}

	f := Finding{
		Code: UnfinishedMigration, Severity: Error, Object: k.object(),
		Cause:    "a migration has not finished, so the CRD may be a bridge over objects of both shapes",
		Evidence: []string{fmt.Sprintf("run %s is marked %s", run.ID, run.State)},
		Advice:   "The same crdshift migrate command finishes it; crdshift rollback undoes it.",
		Cure:     e.settleCommand(k, run),
	}
	if run.State == marks.RollingBack {
		f.Cause, f.Advice = "a rollback has not finished", ""
	}
	if _, locked := live.Annotations[marks.LockAnnotation]; locked {
		f.Evidence = append(f.Evidence, "it holds the lock, so it was killed or is still at work")
	}
	if _, err := e.client.AdmissionregistrationV1().ValidatingAdmissionPolicyBindings().Get(ctx, marks.HoldName(k.name), metav1.GetOptions{}); err == nil {
		f.Evidence = append(f.Evidence, marks.HoldEffect(k.name))
		f.Advice = strings.TrimSpace(f.Advice + " If the backup is gone, lift the hold: " + marks.LiftCommand(k.name))
	}
	if slices.Contains(k.served, marks.PrivateVersion) {
		f.Evidence = append(f.Evidence, privateVersionEffect(k.served))
	}
	for _, w := range run.Stopped {
		f.Evidence = append(f.Evidence, fmt.Sprintf("it stopped %s %s/%s", w.Resource, w.Namespace, w.Name))
	}
	e.add(f)
	return true
}

func privateVersionEffect(served []string) string {
	others := slices.DeleteFunc(slices.Clone(served), func(version string) bool { return version == marks.PrivateVersion })
	if len(others) == 0 {
		return "only the private version " + marks.PrivateVersion + " is served, so clients get 404"
	}
	return fmt.Sprintf("the private version %s is served, so clients can read at %s, and their writes are refused", marks.PrivateVersion, strings.Join(others, ", "))
}

// settleCommand finishes a run if its inputs are known, and else undoes it.
func (e *exam) settleCommand(k *kind, run *marks.Run) string {
	var flags []string
	if run.BackupDir != "" {
		flags = []string{"--backup-dir", run.BackupDir}
	}
	if run.State == marks.RollingBack || k.coming == nil || len(e.MigrationPaths) == 0 {
		return e.cluster.Shell.Command(append([]string{"crdshift", "rollback", k.name}, flags...)...)
	}
	if flags == nil && run.Namespace != "" {
		flags = []string{"-n", run.Namespace}
	}
	return e.migrateCommand(k, flags...)
}

func (e *exam) checkStopped(ctx context.Context, w marks.Workload, run *marks.Run) {
	kind, getScale := "Deployment", e.client.AppsV1().Deployments(w.Namespace).GetScale
	if w.Resource == "statefulsets" {
		kind, getScale = "StatefulSet", e.client.AppsV1().StatefulSets(w.Namespace).GetScale
	}
	object := phrase.Object(kind, w.Namespace, w.Name)
	// Each CRD of a run carries the same list.
	if w.Replicas == 0 || slices.ContainsFunc(e.report.Findings, func(f Finding) bool { return f.Object == object }) {
		return
	}
	scale, err := getScale(ctx, w.Name, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		e.skip(err, UnfinishedMigration)
	}
	if err == nil && scale.Spec.Replicas == 0 {
		e.add(Finding{
			Code: UnfinishedMigration, Severity: Error, Object: object,
			Cause:    "a migration stopped this operator, and nothing has started it again",
			Evidence: []string{fmt.Sprintf("run %s scaled it from %d to 0", run.ID, w.Replicas)},
			Advice:   "Upgrade it first: the old operator must not act on migrated objects.",
			Cure:     e.cluster.StartCommand(w),
		})
	}
}
