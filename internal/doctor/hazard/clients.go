package hazard

import (
	"context"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeversion "k8s.io/apimachinery/pkg/version"

	"github.com/crdshift/crdshift/internal/phrase"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// watchers finds the removed versions that clients are watching.
func (c *Cluster) watchers(ctx context.Context, upgrades []Upgrade) (hazards []Hazard, _ error) {
	if !slices.ContainsFunc(upgrades, func(u Upgrade) bool { return len(u.removedVersions()) > 0 }) {
		return nil, nil
	}
	samples, err := c.Metrics(ctx, "apiserver_longrunning_requests")
	for _, u := range upgrades {
		for _, version := range u.removedVersions() {
			watches := 0
			for _, s := range samples {
				if s.Labels["group"] == u.Live.Spec.Group && s.Labels["resource"] == u.Live.Spec.Names.Plural && s.Labels["version"] == version {
					watches += int(s.Value)
				}
			}
			if version == slices.MaxFunc(crd.ServedVersions(u.Live), kubeversion.CompareKubeAwareVersionStrings) {
				watches-- // the garbage collector watches the preferred version, and follows discovery
			}
			if watches > 0 {
				hazards = append(hazards, Hazard{
					Code: VersionInUse, CRD: u.Live.Name,
					Cause: fmt.Sprintf("the new CRD does not serve %s, which %s watching through this API server", version, phrase.Count(watches, "client")+isOrAre(watches)),
				}.withCure("If that is more than the operator, upgrade those clients first, or keep "+version+" served. The API server's audit log names them.", ""))
			}
		}
	}
	return hazards, err
}

func isOrAre(count int) string {
	if count == 1 {
		return " is"
	}
	return " are"
}

// writersSample is how many objects are asked for their field managers.
const writersSample = 500

// writers finds the managers who still write a removed version, although they could have used one that stays.
func (c *Cluster) writers(ctx context.Context, upgrades []Upgrade) (hazards []Hazard, _ error) {
	for _, u := range upgrades {
		removed := u.removedVersions()
		if len(removed) == 0 || len(removed) == len(crd.ServedVersions(u.Live)) {
			continue
		}
		list, err := c.Client.Metadata.Resource(resourceOf(u.Live)).List(ctx, metav1.ListOptions{Limit: writersSample})
		if err != nil {
			continue // whoever lists the objects says why that fails
		}
		for _, version := range removed {
			managers := map[string]bool{}
			for _, object := range list.Items {
				for _, entry := range object.ManagedFields {
					if entry.APIVersion == u.Live.Spec.Group+"/"+version {
						managers[entry.Manager] = true
					}
				}
			}
			if len(managers) > 0 {
				hazards = append(hazards, Hazard{
					Code: VersionInUse, CRD: u.Live.Name,
					Cause: fmt.Sprintf("the new CRD does not serve %s, at which these field managers have written: %s", version, firstFew(slices.Sorted(maps.Keys(managers)))),
				}.withCure("Upgrade those clients, and run crdshift convert on their manifests, or keep "+version+" served.", ""))
			}
		}
	}
	return hazards, nil
}
