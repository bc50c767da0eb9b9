package operator

import (
	"bytes"
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/bridge"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/problem"
)

type definition = apiextensionsv1.CustomResourceDefinition

// Operator is a workload that the run is to stop.
type Operator struct {
	marks.Workload
	// HelmRelease is the one that has installed it, or "".
	HelmRelease string
	podLabels   labels.Set
	// hasAppliedSize is true if a manifest that was applied on the server's side sets its replicas.
	hasAppliedSize bool
}

func newOperator(w marks.Workload, workload *appsv1.Deployment) Operator {
	w.Replicas, w.Release = *workload.Spec.Replicas, marks.ReleaseOf(workload.Labels, workload.Spec.Template.Spec)
	return Operator{
		Workload: w, HelmRelease: workload.Annotations[marks.HelmReleaseAnnotation], podLabels: workload.Spec.Template.Labels,
		hasAppliedSize: slices.ContainsFunc(workload.ManagedFields, appliesSize),
	}
}

func appliesSize(entry metav1.ManagedFieldsEntry) bool {
	var fields fieldpath.Set
	isApply := entry.Operation == metav1.ManagedFieldsOperationApply && entry.FieldsV1 != nil
	return isApply && fields.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes())) == nil && fields.Has(fieldpath.MakePathOrDie("spec", "replicas"))
}

// Find returns those of some workloads that exist, with their sizes.
func Find(ctx context.Context, client *kube.Client, wanted []marks.Workload, notes *problem.List) (found []Operator, _ error) {
	for _, w := range wanted {
		var workload appsv1.Deployment // a StatefulSet has the same fields
		switch err := client.Get(ctx, pathOf(w), &workload); {
		case apierrors.IsNotFound(err): // on a first install there is no operator yet
			notes.Warn(problem.New(problem.NotStopped, "%s does not exist", Describe(w)).WithCure("check the name that --stop gives, and -n"))
		case kube.Refused(err):
			notes.Fail(problem.New(problem.StopRefused, "%v", err))
		case err != nil:
			return nil, err
		default:
			found = append(found, newOperator(w, &workload))
		}
	}
	return found, nil
}

// Behind returns the one of some operators that serves a conversion webhook, or nil.
func Behind(ctx context.Context, client *kube.Client, operators []Operator, conversion *apiextensionsv1.CustomResourceConversion) (*Operator, error) {
	if !bridge.HasLastingWebhook(apiextensionsv1.CustomResourceDefinitionSpec{Conversion: conversion}) {
		return nil, nil
	}
	reference := conversion.Webhook.ClientConfig.Service
	if reference == nil {
		return nil, nil
	}
	return behindService(ctx, client, operators, reference.Namespace, reference.Name)
}

// behindService returns the one of some operators whose pods a Service selects, or nil.
func behindService(ctx context.Context, client *kube.Client, operators []Operator, namespace, name string) (*Operator, error) {
	for _, o := range operators {
		if o.Namespace != namespace {
			continue
		}
		var service corev1.Service
		err := client.Get(ctx, kube.Path(corev1.SchemeGroupVersion.WithResource("services"), namespace, name), &service)
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
		if len(service.Spec.Selector) > 0 && labels.SelectorFromSet(service.Spec.Selector).Matches(o.podLabels) {
			return &o, nil
		}
	}
	return nil, nil
}

// ServedBy names the webhooks for some CRDs' objects that go down with some operators, and then fail every write.
func (all Guards) ServedBy(ctx context.Context, client *kube.Client, operators []Operator, crds []*definition) (names []string, _ error) {
	for _, c := range all.configurations {
		for _, g := range c.guards {
			service := g.body.Get("clientConfig", "service")
			if service == nil || g.body.Get("failurePolicy").Text() == "Ignore" || !slices.ContainsFunc(crds, g.seesWrites) {
				continue
			}
			server, err := behindService(ctx, client, operators, service.Get("namespace").Text(), service.Get("name").Text())
			if err != nil && !kube.Refused(err) { // the dry runs under the bridge show what this user may not read
				return nil, err
			}
			if server != nil {
				names = append(names, g.name)
			}
		}
	}
	return names, nil
}
