package hazard

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// controllerSigns are the labels and annotations that controllers put on the objects which they keep.
// An empty value stands for any.
var controllerSigns = []struct{ controller, key, value string }{
	{"the cluster's add-on manager", "addonmanager.kubernetes.io/mode", "Reconcile"},
	{"OLM", "olm.managed", "true"},
	{"OLM", "olm.operatorframework.io/owner-name", ""},
	{"k3s or Rancher", "objectset.rio.cattle.io/owner-gvk", ""},
	{"Flux", "kustomize.toolkit.fluxcd.io/name", ""},
	{"Argo CD", "argocd.argoproj.io/tracking-id", ""},
	{"Argo CD", "argocd.argoproj.io/instance", ""},
}

// managed finds the CRDs whose controller will put its own back.
func managed(_ context.Context, upgrades []Upgrade) (hazards []Hazard, _ error) {
	for _, u := range upgrades {
		controller, sign := controllerOf(u.Live)
		if controller == "" || equality.Semantic.DeepEqual(u.Live.Spec.Versions, u.Target.Spec.Versions) {
			continue
		}
		hazards = append(hazards, Hazard{
			Code: CRDManaged, CRD: u.Live.Name, Evidence: []string{"the CRD has " + sign},
			Cause: fmt.Sprintf("%s manages the CRD, and will try to put its own copy back", controller),
		}.withCure("Give it the new CRD with this upgrade, or pause it until it has that.", ""))
	}
	return hazards, nil
}

func controllerOf(c *definition) (controller, sign string) {
	if owner := metav1.GetControllerOfNoCopy(c); owner != nil {
		return owner.Kind + " " + owner.Name, "an owner reference to it"
	}
	for _, s := range controllerSigns {
		for _, values := range []map[string]string{c.Labels, c.Annotations} {
			if value, has := values[s.key]; has && (s.value == "" || s.value == value) {
				return s.controller, s.key
			}
		}
	}
	return "", ""
}
