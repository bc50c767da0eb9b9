package hazard

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdshift/crdshift/internal/doctor/hazard/shell"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

const (
	managedByLabel             = "app.kubernetes.io/managed-by"
	instanceLabel              = "app.kubernetes.io/instance"
	chartLabel                 = "helm.sh/chart"
	releaseNamespaceAnnotation = "meta.helm.sh/release-namespace"
	policyAnnotation           = "helm.sh/resource-policy"
)

// Helm reads Helm's records, and returns what its releases will do to the CRDs or
// suffer from them. It needs no schemas.
func (c *Cluster) Helm(ctx context.Context, upgrades []Upgrade) (hazards []Hazard, unchecked error) {
	releases, unchecked := c.releases(ctx, upgrades)
	for _, u := range upgrades {
		for _, r := range releases {
			hazards = slices.Concat(hazards, c.helmDeletes(u, r), c.stranded(u, r))
		}
		hazards = slices.Concat(hazards, c.helmShares(u, releases), c.helmCannotAdopt(u, releases))
	}
	return hazards, unchecked
}

// concernsHelm reports whether the records are worth reading for a run.
func concernsHelm(u Upgrade) bool {
	if hasHelmMarks(u.Live) || u.isForHelm() {
		return true
	}
	return u.Live != nil && slices.ContainsFunc(u.Live.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
		return v.Served && !serves(u.outcome(), v.Name)
	})
}

func (u Upgrade) isForHelm() bool { return u.IsTemplate || hasHelmMarks(u.Target) }

func hasHelmMarks(c *definition) bool {
	return c != nil && (c.Labels[managedByLabel] == "Helm" || c.Labels[chartLabel] != "" || c.Annotations[marks.HelmReleaseAnnotation] != "")
}

func owningRelease(c *definition) types.NamespacedName {
	if c == nil {
		return types.NamespacedName{}
	}
	return types.NamespacedName{Namespace: c.Annotations[releaseNamespaceAnnotation], Name: c.Annotations[marks.HelmReleaseAnnotation]}
}

func (c *Cluster) keepCommand(name string, annotations ...string) string {
	return c.Shell.Command(append([]string{"kubectl", "annotate", "--overwrite", "crd", name, policyAnnotation + "=keep"}, annotations...)...)
}

// helmDeletes: an upgrade deletes what has left the manifest, unless the live object says to keep it.
func (c *Cluster) helmDeletes(u Upgrade, r *release) []Hazard {
	if u.Live == nil || !r.deployed.templates(u.Live.Name) || u.Live.Annotations[policyAnnotation] == "keep" {
		return nil
	}
	h := Hazard{Code: HelmDeletesCRD, CRD: u.Live.Name, Evidence: []string{r.deployed.secret + " has the CRD in its manifest"}}
	if r.pending != nil {
		if r.pending.templates(u.Live.Name) {
			return nil
		}
		h.Cause = fmt.Sprintf("Helm is about to delete the CRD and all its objects: revision %d of release %s no longer has it under templates/", r.pending.revision, r)
	} else {
		if u.Target == nil || u.isForHelm() {
			return nil
		}
		h.Guess = true
		h.Cause = fmt.Sprintf("Helm release %s has the CRD under templates/; if its next chart does not, as after a move to crds/, the upgrade deletes the CRD and all its objects", r)
	}
	return []Hazard{h.withCure("Tell Helm to keep the CRD before the release is upgraded.", c.keepCommand(u.Live.Name))}
}

func (c *Cluster) helmShares(u Upgrade, releases []*release) []Hazard {
	name := u.outcome().Name
	var owners []string
	for _, r := range releases {
		if r.latest().templates(name) {
			owners = append(owners, r.String())
		}
	}
	if u.Live == nil || len(owners) < 2 {
		return nil
	}
	return []Hazard{Hazard{
		Code: HelmSharedCRD, CRD: name,
		Cause: fmt.Sprintf("the Helm releases %s each have the CRD under templates/, so an upgrade of one can put its own CRD back, and an uninstall can delete the CRD and all its objects", firstFew(owners)),
	}.withCure("Tell Helm to keep the CRD, and then upgrade all but one of the releases to a chart without it. Uninstall none of them before that.", c.keepCommand(name))}
}

// helmCannotAdopt: Helm refuses to install a template over an object that lacks the release's marks.
func (c *Cluster) helmCannotAdopt(u Upgrade, releases []*release) []Hazard {
	r := u.release(releases)
	// Helm has made that check before it records a pending revision.
	if r == nil || r.pending != nil || r.deployed.templates(u.Target.Name) {
		return nil
	}
	name := u.Target.Name
	if labels, static := r.deployed.static[name]; static && !u.IsTemplate && (labels[managedByLabel] == "Helm" || labels[chartLabel] != "") {
		return nil // the marks are written out under crds/, and are no sign of a template
	}
	standing, when := u.Live, ""
	if standing == nil {
		standing, when = u.Target, "Leave it to Helm to create the CRD, or do this once it exists. "
	}
	if standing.Labels[managedByLabel] == "Helm" && owningRelease(standing) == r.NamespacedName {
		return nil
	}
	h := Hazard{
		Code: HelmCannotAdopt, CRD: name,
		Cause: fmt.Sprintf("the new CRD seems to be a template of Helm release %s, whose upgrade fails over a CRD that it did not create", r),
	}
	if owner := owningRelease(u.Live); owner.Name != "" && owner != r.NamespacedName {
		h.Cause += fmt.Sprintf("; this one belongs to release %s", owner)
	}
	adopt := c.keepCommand(name, marks.HelmReleaseAnnotation+"="+r.Name, releaseNamespaceAnnotation+"="+r.Namespace) +
		" && " + c.Shell.Command("kubectl", "label", "--overwrite", "crd", name, managedByLabel+"=Helm")
	return []Hazard{h.withCure(when+"Mark the CRD as the release's. Do not delete it: that deletes its objects, and what they own.", adopt)}
}

// release returns the release for which the target was rendered, going by the surest sign that
// fits just one. Helm's marks alone prove nothing: Argo CD renders charts and keeps no release.
func (u Upgrade) release(releases []*release) *release {
	if !u.isForHelm() {
		return nil
	}
	target := u.Target
	for _, fits := range []func(*release) bool{
		func(r *release) bool { return r.NamespacedName == owningRelease(target) },
		func(r *release) bool { return r.Name == target.Labels[instanceLabel] },
		func(r *release) bool { return r.latest().templates(target.Name) },
		func(r *release) bool { _, static := r.latest().static[target.Name]; return static },
		func(r *release) bool { return isChart(target.Labels[chartLabel], r.latest().chart) },
	} {
		fitting := slices.DeleteFunc(slices.Clone(releases), func(r *release) bool { return !fits(r) })
		if len(fitting) == 1 {
			return fitting[0]
		}
	}
	return nil
}

// isChart reports whether a label is NAME-VERSION for this name.
func isChart(label, name string) bool {
	version, ok := strings.CutPrefix(label, name+"-")
	return ok && strings.IndexAny(strings.TrimPrefix(version, "v"), "0123456789") == 0
}

// stranded: Helm maps every object of its last manifest before it upgrades a release.
func (c *Cluster) stranded(u Upgrade, r *release) (hazards []Hazard) {
	if u.Live == nil {
		return nil
	}
	kind, latest := crd.GroupKind(u.Live), r.latest()
	used := map[string]int{}
	for gvk, count := range latest.objects {
		if gvk.GroupKind() == kind {
			used[gvk.Version] = count
		}
	}
	for _, version := range slices.Sorted(maps.Keys(used)) {
		fate, gone := u.Fate(version)
		if fate == "" || gone && r.pending != nil { // the upgrade may yet bring that version
			continue
		}
		command := ""
		if i := slices.Index(crd.VersionNames(u.Live), version); gone && i >= 0 {
			at := fmt.Sprintf("/spec/versions/%d/", i)
			command = c.Shell.Patch("crd", "", u.Live.Name, shell.Test(at+"name", version), shell.Set(at+"served", true))
		}
		hazards = append(hazards, Hazard{
			Code: StaleVersion, CRD: u.Live.Name, Failing: gone, Object: latest.secret,
			Cause:    fmt.Sprintf("Helm's record of release %s names %s %s; Helm cannot upgrade such a release", r, kind.Kind, fate),
			Evidence: []string{fmt.Sprintf("objects of that version in its manifest: %d", used[version])},
		}.withCure("While "+version+" is served, upgrade the release to a chart that uses a newer version. Or rewrite the record with Helm's mapkubeapis plugin.", command))
	}
	return hazards
}
