package diff

import (
	"cmp"
	"maps"
	"slices"

	kubeversion "k8s.io/apimachinery/pkg/version"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// side is one version of one release's CRD.
type side struct {
	owner  *definition
	name   string
	root   *props
	schema *crd.Schema
}

// pair is two schemas between which objects have to travel.
type pair struct {
	from, to side
	// former is the same two versions in the old CRD, if they differ and it has both.
	former *pair
}

func (p pair) within() bool { return p.from.name == p.to.name && !p.moves() }

func (p pair) crossesVersions() bool { return !p.within() && !p.moves() }

func (p pair) reversed() pair {
	back := pair{from: p.to, to: p.from}
	if p.former != nil {
		back.former = new(p.former.reversed())
	}
	return back
}

// reversed returns the way back along some hops.
func reversed(hops []engine.Hop) (back []engine.Hop) {
	for _, h := range slices.Backward(hops) {
		back = append(back, engine.Hop{Migration: h.Migration, Backward: !h.Backward})
	}
	return back
}

// isServed reports whether both versions are, each by its release.
func (p pair) isServed() bool {
	return crd.Version(p.from.owner, p.from.name).Served && crd.Version(p.to.owner, p.to.name).Served
}

// moves reports whether the two are different CRDs.
func (p pair) moves() bool { return p.from.owner.Name != p.to.owner.Name }

var (
	every = objpath.Segment{Kind: objpath.Every}
	// anything stands for the schema of a value that is kept though it has none.
	anything = &props{XPreserveUnknownFields: new(true), Nullable: true}
)

func sidesOf(c *definition) (map[string]side, error) {
	sides := map[string]side{}
	if c == nil {
		return sides, nil
	}
	for _, v := range c.Spec.Versions {
		schema, err := crd.NewSchema(c, v.Name)
		if err != nil {
			return nil, err
		}
		s := side{owner: c, name: v.Name, root: &props{Type: "object", XPreserveUnknownFields: new(true)}, schema: schema}
		if v.Schema != nil && v.Schema.OpenAPIV3Schema != nil {
			s.root = v.Schema.OpenAPIV3Schema
		}
		sides[v.Name] = s
	}
	return sides, nil
}

// bothSides returns the versions of a CRD in two releases. old may be nil.
func bothSides(old, next *definition) (before, after map[string]side, err error) {
	if before, err = sidesOf(old); err != nil {
		return nil, nil, err
	}
	after, err = sidesOf(next)
	return before, after, err
}

// pairsAmong returns each version in both releases, and then each version with the next.
func pairsAmong(before, after map[string]side) []pair {
	names := slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(after)))
	slices.SortFunc(names, kubeversion.CompareKubeAwareVersionStrings)
	names = slices.Compact(names)
	latest := func(name string) side { return cmp.Or(after[name], before[name]) }

	var within, across []pair
	for i, name := range names {
		if before[name].owner != nil && after[name].owner != nil {
			within = append(within, pair{from: before[name], to: after[name]})
		}
		if i == 0 {
			continue
		}
		from, to := names[i-1], name
		if !slices.ContainsFunc(names[i:], func(later string) bool { return after[later].owner != nil }) {
			from, to = to, from // the release has withdrawn its latest version, whose objects go back
		}
		p := pair{from: latest(from), to: latest(to)}
		if before[from].owner != nil && before[to].owner != nil {
			p.former = &pair{from: before[from], to: before[to]}
		}
		across = append(across, p)
	}
	return append(within, across...)
}

// at returns the schema at a path, and nil where the API server prunes.
func (s side) at(path objpath.Path) *props {
	if !s.schema.Keeps(path) {
		return nil
	}
	node := s.root
	for _, segment := range path {
		if node = crd.ChildNode(node, segment); node == nil {
			return anything
		}
	}
	return node
}

// segments returns the ways down from a schema, in a fixed order.
func segments(node *props) []objpath.Segment {
	all := objpath.Of(slices.Sorted(maps.Keys(node.Properties))...)
	if crd.ChildNode(node, every) != nil {
		all = append(all, every)
	}
	return all
}
