package certs

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	certutil "k8s.io/client-go/util/cert"

	"github.com/crdshift/crdshift/internal/doctor/hazard"
	"github.com/crdshift/crdshift/internal/migrate/marks"
)

// isNotForUs is true for a webhook that was not given the permission, since it is to take no old
// writes, and for an API server with no admission webhooks.
func isNotForUs(err error) bool { return apierrors.IsForbidden(err) || apierrors.IsNotFound(err) }

// injectAdmission does for the configurations of expanded CRDs what inject does for CRDs.
func (k *Keeper) injectAdmission(ctx context.Context, pairs []*Pair) (lacked bool, _ error) {
	for _, selector := range k.Configurations {
		list, err := k.configurations.List(ctx, metav1.ListOptions{FieldSelector: selector})
		if isNotForUs(err) {
			continue
		}
		if err != nil {
			return false, fmt.Errorf("listing MutatingWebhookConfigurations: %w", err)
		}
		for _, c := range list.Items {
			changed, err := k.addCAs(&c, pairs)
			if changed && err == nil {
				_, err = k.configurations.Update(ctx, &c, metav1.UpdateOptions{FieldManager: FieldManager})
			}
			if err != nil {
				return false, fmt.Errorf("injecting the CA into MutatingWebhookConfiguration %s: %w", c.Name, err)
			}
			if changed {
				lacked = true
				k.Log.Info("Injected the CA", "configuration", c.Name)
			}
		}
	}
	return lacked, nil
}

// addCAs leaves alone a configuration that asks another injector for its CA.
func (k *Keeper) addCAs(c *admissionv1.MutatingWebhookConfiguration, pairs []*Pair) (changed bool, err error) {
	if slices.ContainsFunc(hazard.InjectorAnnotations, func(key string) bool { return c.Annotations[key] != "" }) {
		return false, nil
	}
	for i, w := range c.Webhooks {
		client := &c.Webhooks[i].ClientConfig
		isCalled := k.isAt(client.URL) || client.Service != nil && k.isService(client.Service.Namespace, client.Service.Name)
		if !isCalled || !strings.HasSuffix(w.Name, marks.AdmissionSuffix) {
			continue
		}
		found, _ := certutil.ParseCertsPEM(client.CABundle)
		if bundle, lacks := k.withCAs(found, pairs); lacks {
			if client.CABundle, err = certutil.EncodeCertificates(bundle...); err != nil {
				return false, err
			}
			changed = true
		}
	}
	return changed, nil
}

// watchAdmission signals each change to a configuration.
func (k *Keeper) watchAdmission(ctx context.Context, selector string, changed chan<- struct{}) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		w, err := k.configurations.Watch(ctx, watchOptions(selector))
		if isNotForUs(err) {
			select { // a later release of the chart may bring the permission
			case <-time.After(time.Minute):
			case <-ctx.Done():
			}
			return
		}
		if err != nil {
			if ctx.Err() == nil {
				k.Log.Error(err, "Cannot watch MutatingWebhookConfigurations", "selector", selector)
			}
			return
		}
		defer w.Stop()
		for range w.ResultChan() {
			signal(changed)
		}
	}, watchPause)
}
