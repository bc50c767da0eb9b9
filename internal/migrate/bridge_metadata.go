package migrate

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/internal/doctor/hazard"
)

// labelBridge gives a bridge the target's labels and annotations, by which an admission policy
// may judge it. Those that ask for a CA go with its webhook instead: an injector would
// overwrite a hosted webhook's CA, or the old webhook's with that of the new one.
func (u *crdUpgrade) labelBridge(meta *metav1.ObjectMeta) {
	u.direction.label(meta)
	source := u.strategy.WebhookSource()
	if source == u.strategy.Target {
		return
	}
	for _, key := range hazard.InjectorAnnotations {
		delete(meta.Annotations, key)
	}
	restoreInjectors(meta, source)
}

// restoreInjectors brings back a CRD's requests for a CA, where a bridge has shed them. from may be nil.
func restoreInjectors(meta *metav1.ObjectMeta, from *definition) {
	for _, key := range hazard.InjectorAnnotations {
		if from != nil && metav1.HasAnnotation(from.ObjectMeta, key) && !metav1.HasAnnotation(*meta, key) {
			metav1.SetMetaDataAnnotation(meta, key, from.Annotations[key])
		}
	}
}
