package hazard

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"

	utilversion "k8s.io/apimachinery/pkg/util/version"
	kubeversion "k8s.io/apimachinery/pkg/version"

	"github.com/crdshift/crdshift/internal/schema/crd"
)

// releaseKeys are the labels and annotations in which a CRD names its release.
var releaseKeys = []string{"app.kubernetes.io/version", "gateway.networking.k8s.io/bundle-version"}

func downgrade(u Upgrade) []Hazard {
	if u.Live == nil {
		return nil
	}
	sign := cmp.Or(earlierStorage(u), earlierRelease(u))
	if sign == "" {
		return nil
	}
	return []Hazard{Hazard{Code: Downgrade, CRD: u.Target.Name, Cause: "the new CRD seems to be older than the one that it replaces: " + sign}.
		withCure("Check that the CRD is from the release that you mean. To undo a migration, use crdshift rollback, which also brings back what it dropped.", "")}
}

func earlierStorage(u Upgrade) string {
	from, to := crd.StorageVersion(u.Live), crd.StorageVersion(u.Target)
	if !precedes(to, from) {
		return ""
	}
	sign := fmt.Sprintf("the storage version goes back from %s to %s", from, to)
	if !serves(u.Target, from) {
		sign += ", and " + from + " is no longer served"
	}
	return sign
}

func earlierRelease(u Upgrade) string {
	for _, key := range releaseKeys {
		from, to := cmp.Or(u.Live.Labels[key], u.Live.Annotations[key]), cmp.Or(u.Target.Labels[key], u.Target.Annotations[key])
		live, liveErr := utilversion.ParseGeneric(from)
		target, targetErr := utilversion.ParseGeneric(to)
		if liveErr == nil && targetErr == nil && target.LessThan(live) {
			return fmt.Sprintf("%s goes back from %s to %s", key, from, to)
		}
	}
	return ""
}

var conventionalVersion = regexp.MustCompile(`^v(\d+)(?:(?:alpha|beta)\d+)?$`)

// precedes orders versions by age. Kubernetes' own order is one of preference, in
// which v2beta1 ranks below v1. A name outside the convention has no age.
func precedes(a, b string) bool {
	partsA, partsB := conventionalVersion.FindStringSubmatch(a), conventionalVersion.FindStringSubmatch(b)
	if partsA == nil || partsB == nil {
		return false
	}
	majorA, _ := strconv.Atoi(partsA[1])
	majorB, _ := strconv.Atoi(partsB[1])
	return cmp.Or(cmp.Compare(majorA, majorB), kubeversion.CompareKubeAwareVersionStrings(a, b)) < 0
}

func serves(c *definition, version string) bool {
	v := crd.Version(c, version)
	return v != nil && v.Served
}
