package diff

import (
	"cmp"
	"math"
	"slices"

	"github.com/crdshift/crdshift/internal/schema/crd"
)

// This file finds the changes that look breaking, and that no object or client can meet.

// markHarmless makes the changes from first on safe where they are stricter validation.
func (f field) markHarmless(first int, why string) {
	for i, c := range f.changes[first:] {
		if c.Status == Breaking && c.isStricter() {
			f.changes[first+i].Status, f.changes[first+i].Message = Safe, c.Message+"; "+why
		}
	}
}

// allowsEveryOldValue reports whether the old field is an enum, all of whose values the new field takes.
func (f field) allowsEveryOldValue() bool {
	isRefused := func(value string) bool { return !f.to.schema.Allows(f.fate.Path, []byte(value)) }
	return len(f.old.Enum) > 0 && !slices.ContainsFunc(f.enumValues(f.old, true), isRefused)
}

// hasObjects reports whether a version of a CRD, which may be nil, is served or may be stored.
func hasObjects(c *definition, name string) bool {
	if c == nil {
		return false
	}
	v := crd.Version(c, name)
	return v != nil && (v.Served || v.Storage) || slices.Contains(c.Status.StoredVersions, name)
}

// isTravelled reports whether any object can go from one side of a pair to the other, if only on its way to a further version.
func (c *comparison) isTravelled(p pair) bool {
	if p.within() {
		return hasObjects(c.old, p.from.name)
	}
	direction := cmp.Compare(kubeOrder(p.from.name, p.to.name), 0)
	names := crd.VersionNames(c.next)
	if c.old != nil {
		names = append(names, crd.VersionNames(c.old)...)
	}
	isSource := func(name string) bool {
		return kubeOrder(name, p.from.name)*direction >= 0 && (hasObjects(c.old, name) || hasObjects(c.next, name))
	}
	isDestination := func(name string) bool { return kubeOrder(p.to.name, name)*direction >= 0 && hasObjects(c.next, name) }
	return slices.ContainsFunc(names, isSource) && slices.ContainsFunc(names, isDestination)
}

func markUntravelled(changes []Change) {
	for i, c := range changes {
		if c.Status == Breaking {
			changes[i].Status, changes[i].Message = Safe, c.Message+"; no object is served or stored in that version"
		}
	}
}

// boundsFitFormat reports whether an integer gets a format that can hold all that its old bounds allow.
func (f field) boundsFitFormat() bool {
	isBounded := f.old.Minimum != nil && f.old.Maximum != nil
	return f.next.Format == "int32" && isBounded && *f.old.Minimum >= math.MinInt32 && *f.old.Maximum <= math.MaxInt32
}
