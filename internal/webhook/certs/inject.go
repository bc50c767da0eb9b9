package certs

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	certutil "k8s.io/client-go/util/cert"

	"github.com/crdshift/crdshift/internal/schema/crd"
)

var crdResource = apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions")

// inject adds the pairs' CAs to every CRD that calls this webhook, and reports
// whether one lacked any. It takes out only expired CAs, so a replica that is
// behind, or another webhook that is being replaced, stays trusted.
func (k *Keeper) inject(ctx context.Context, pairs []*Pair) (lacked bool, _ error) {
	names, err := k.crdNames(ctx)
	if err != nil {
		return false, err
	}
	for _, name := range names {
		live, err := k.crds.Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			continue
		}
		if err != nil {
			return false, fmt.Errorf("reading CRD %s: %w", name, err)
		}
		if !k.calledBy(live) {
			continue
		}
		// What does not parse is a placeholder.
		found, _ := certutil.ParseCertsPEM(live.Spec.Conversion.Webhook.ClientConfig.CABundle)
		bundle, lacks := k.withCAs(found, pairs)
		// Each change to a CRD ends its watches, so expiry alone is no reason for one.
		if !lacks {
			continue
		}
		lacked = true
		if k.yields(live, found) {
			continue
		}
		if err := k.setBundle(ctx, live, bundle); err != nil {
			return false, fmt.Errorf("injecting the CA into CRD %s: %w", name, err)
		}
		k.Log.Info("Injected the CA", "crd", name)
		k.noteInjection(live, found, pairs[len(pairs)-1].ca)
	}
	return lacked, nil
}

// withCAs returns a bundle with the pairs' CAs and no expired one, and whether it lacked any.
func (k *Keeper) withCAs(found []*x509.Certificate, pairs []*Pair) (bundle []*x509.Certificate, lacks bool) {
	bundle = slices.Clone(found)
	for _, p := range pairs {
		if !slices.ContainsFunc(bundle, p.ca.Equal) {
			bundle, lacks = append(bundle, p.ca), true
		}
	}
	return slices.DeleteFunc(bundle, func(ca *x509.Certificate) bool { return k.now().After(ca.NotAfter) }), lacks
}

func (k *Keeper) setBundle(ctx context.Context, live *apiextensionsv1.CustomResourceDefinition, bundle []*x509.Certificate) error {
	text, err := certutil.EncodeCertificates(bundle...)
	if err != nil {
		return err
	}
	patch, err := json.Marshal(map[string]any{
		"metadata": map[string]any{"resourceVersion": live.ResourceVersion},
		"spec":     map[string]any{"conversion": map[string]any{"webhook": map[string]any{"clientConfig": map[string]any{"caBundle": text}}}},
	})
	if err != nil {
		return err
	}
	_, err = k.crds.Patch(ctx, live.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: FieldManager})
	return err
}

func (k *Keeper) calledBy(c *apiextensionsv1.CustomResourceDefinition) bool {
	conversion := c.Spec.Conversion
	if !slices.Contains(k.Kinds, crd.GroupKind(c)) || conversion == nil || conversion.Webhook == nil || conversion.Webhook.ClientConfig == nil {
		return false
	}
	client := conversion.Webhook.ClientConfig
	return k.isAt(client.URL) || client.Service != nil && k.isService(client.Service.Namespace, client.Service.Name)
}

func (k *Keeper) isAt(address *string) bool {
	if address == nil {
		return false
	}
	target, err := url.Parse(*address)
	return err == nil && target.Host == k.Address
}

func (k *Keeper) isService(namespace, name string) bool {
	return namespace == k.Service.Namespace && name == k.Service.Name
}

func (k *Keeper) crdNames(ctx context.Context) ([]string, error) {
	if len(k.CRDs) > 0 || len(k.Kinds) == 0 {
		return k.CRDs, nil
	}
	all, err := k.metadata.List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing CRDs, which is not needed with --crd: %w", err)
	}
	var names []string
	for _, item := range all.Items {
		if k.inGroups(item.Name) {
			names = append(names, item.Name)
		}
	}
	return names, nil
}

func (k *Keeper) inGroups(crdName string) bool {
	_, group, _ := strings.Cut(crdName, ".")
	return slices.ContainsFunc(k.Kinds, func(kind schema.GroupKind) bool { return kind.Group == group })
}

// watch signals each change to the spec of a CRD, so that one which has just
// been pointed at the webhook does not wait for the next interval.
func (k *Keeper) watch(ctx context.Context, selector string, changed chan<- struct{}) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		w, err := k.metadata.Watch(ctx, watchOptions(selector))
		if err != nil {
			if ctx.Err() == nil {
				k.Log.Error(err, "Cannot watch CRDs", "selector", selector)
			}
			return
		}
		defer w.Stop()
		generations := map[types.UID]int64{}
		for event := range w.ResultChan() {
			c, ok := event.Object.(*metav1.PartialObjectMetadata)
			if !ok || !k.inGroups(c.Name) || generations[c.UID] == c.Generation {
				continue
			}
			generations[c.UID] = c.Generation
			signal(changed)
		}
	}, watchPause)
}

const watchPause = 5 * time.Second

func watchOptions(selector string) metav1.ListOptions {
	return metav1.ListOptions{FieldSelector: selector, ResourceVersion: "0", TimeoutSeconds: new(int64(600))}
}

func signal(changed chan<- struct{}) {
	select {
	case changed <- struct{}{}:
	default:
	}
}
