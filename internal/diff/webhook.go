package diff

import (
	"cmp"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/schema/crd"
)

// Gap is a served version that the API server only relabels, though its fields differ from the stored one's.
type Gap struct {
	Served, Storage string
	// Paths are the fields that a read or a write loses or cannot hold.
	Paths []string
}

// SameVersions reports whether two gaps lie between the same versions.
func (g Gap) SameVersions(other Gap) bool {
	return g.Served == other.Served && g.Storage == other.Storage
}

// Unconverted returns the gaps of a CRD. One with a conversion webhook has none.
func Unconverted(c *apiextensionsv1.CustomResourceDefinition) (gaps []Gap, _ error) {
	if strategy(c) != apiextensionsv1.NoneConverter || len(c.Spec.Versions) == 1 {
		return nil, nil
	}
	sides, err := sidesOf(c)
	if err != nil {
		return nil, err
	}
	storage := crd.StorageVersion(c)
	for _, v := range c.Spec.Versions {
		if !v.Served || v.Storage || storage == "" {
			continue
		}
		var paths []string
		for _, change := range (pair{from: sides[v.Name], to: sides[storage]}).compare(nil) {
			if change.Code == FieldAdded || change.Code == UnknownFieldsKept || change.Status == Breaking && !change.stepless {
				paths = append(paths, cmp.Or(change.Path, "the root"))
			}
		}
		if slices.Sort(paths); len(paths) > 0 {
			gaps = append(gaps, Gap{Served: v.Name, Storage: storage, Paths: slices.Compact(paths)})
		}
	}
	return gaps, nil
}

// webhook reports the gaps that the old CRD did not have.
func (c *comparison) webhook() error {
	gaps, err := Unconverted(c.next)
	if err != nil {
		return err
	}
	var known []Gap
	if len(gaps) > 0 && c.old != nil && !c.AllVersions {
		if known, err = Unconverted(c.old); err != nil {
			return err
		}
	}
	for _, gap := range gaps {
		if !slices.ContainsFunc(known, gap.SameVersions) {
			c.add(gap.Served, gap.Storage, NoWebhook, Breaking, "their fields differ and the conversion strategy is None, so a read or write at %s loses data: see crdshift manifests webhook", gap.Served)
		}
	}
	return nil
}
