package operator

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/marks"
	"github.com/crdshift/crdshift/internal/migrate/bridge"
	"github.com/crdshift/crdshift/internal/migrate/problem"
)

type definition = apiextensionsv1.CustomResourceDefinition

// Operator is a workload that the run is to stop.
type Operator struct {
	marks.Workload
	podLabels labels.Set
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
			w.Replicas = *workload.Spec.Replicas
			found = append(found, Operator{w, workload.Spec.Template.Labels})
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
	for _, o := range operators {
		if reference == nil || reference.Namespace != o.Namespace {
			continue
		}
		var service corev1.Service
		err := client.Get(ctx, kube.Path(corev1.SchemeGroupVersion.WithResource("services"), o.Namespace, reference.Name), &service)
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
		if len(service.Spec.Selector) > 0 && labels.SelectorFromSet(service.Spec.Selector).Matches(o.podLabels) {
			return &o, nil
		}
	}
	return nil, nil
}
