package operator

import (
	"context"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/crdshift/crdshift/internal/doctor"
	"github.com/crdshift/crdshift/internal/jsontree"
	"github.com/crdshift/crdshift/internal/marks"
	"github.com/crdshift/crdshift/migrations/internal/cr"
	"github.com/crdshift/crdshift/migrations/internal/kube"
	"github.com/crdshift/crdshift/migrations/internal/objects"
	"github.com/crdshift/crdshift/migrations/internal/problem"
)

type definition = apiextensionsv1.CustomResourceDefinition

// CheckStop returns the operators that exist, with their sizes. It refuses to stop one that
// is behind the Service of a conversion webhook which the run needs; those are given by CRD.
func CheckStop(ctx context.Context, client *kube.Client, wanted []marks.Workload, needed map[string]*apiextensionsv1.ServiceReference, notes *problem.List) (found []marks.Workload, _ error) {
	for _, w := range wanted {
		var workload appsv1.Deployment // a StatefulSet has the same fields
		switch err := client.Get(ctx, pathOf(w), &workload); {
		case apierrors.IsNotFound(err): // on a first install there is no operator yet
			notes.Warn(problem.New(problem.NotStopped, "%s does not exist", Describe(w)).WithCure("check the name that --stop gives, and -n"))
			continue
		case kube.Refused(err):
			notes.Fail(problem.New(problem.StopRefused, "%v", err))
			continue
		case err != nil:
			return nil, err
		}
		w.Replicas = *workload.Spec.Replicas
		found = append(found, w)
		for _, name := range slices.Sorted(maps.Keys(needed)) {
			selected, err := selects(ctx, client, needed[name], w.Namespace, workload.Spec.Template.Labels)
			if err != nil {
				return nil, err
			}
			if selected {
				notes.Fail(problem.New(problem.StopRefused, "%s serves the conversion webhook of %s, which the run needs", Describe(w), name).
					WithCure("leave out --stop, or give the Migration and pass --without-webhook"))
			}
		}
	}
	return found, nil
}

func selects(ctx context.Context, client *kube.Client, reference *apiextensionsv1.ServiceReference, namespace string, podLabels labels.Set) (bool, error) {
	if reference == nil || reference.Namespace != namespace {
		return false, nil
	}
	var service corev1.Service
	err := client.Get(ctx, kube.Path(corev1.SchemeGroupVersion.WithResource("services"), namespace, reference.Name), &service)
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return len(service.Spec.Selector) > 0 && labels.SelectorFromSet(service.Spec.Selector).Matches(podLabels), err
}

// CheckAdmission writes one object, which may be nil, back as a dry run. That is the verdict
// on the admission webhooks, and doctor's checks give the reason.
func CheckAdmission(ctx context.Context, client *kube.Client, live *definition, object *jsontree.Node, notes *problem.List) error {
	if object == nil {
		return nil
	}
	err := objects.NewEndpoint(client, live, cr.Version(object)).TryWrite(ctx, object)
	if err == nil {
		return context.Cause(ctx)
	}
	fault := objects.WebhookFault(err)
	findings, _ := doctor.AdmissionFindings(ctx, client.Config, live) // it may need permissions that the run does not
	for _, finding := range findings {
		if finding.Severity == doctor.Error {
			fault.Cause += "; " + finding.Object + ": " + finding.Cause
		}
	}
	notes.Fail(fault)
	return nil
}
