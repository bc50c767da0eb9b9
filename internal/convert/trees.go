package convert

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/convert/kustomize"
)

// member is a file of a kustomize tree. It is converted in memory before any file is written.
type member struct {
	File
	source Source
	role   Role
	// isNamed is false for a file that the user has not asked to convert. It is never written.
	isNamed bool
	// links holds the files that have to change when this one does: a base's patches, or a patch's bases.
	links []*member
	group *group
}

// members holds each by its real path.
type members map[string]*member

func (all members) sorted() []*member {
	return slices.SortedFunc(maps.Values(all), func(a, b *member) int { return cmp.Compare(a.source.real, b.source.real) })
}

// convertTrees converts those sources that kustomize puts together. It holds back each
// file that cannot change without another, and groups the rest for writing.
func (c *Converter) convertTrees(ctx context.Context, sources []Source) members {
	trees := c.findTrees(sources)
	all := membersOf(trees, sources)
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for _, m := range all {
		workers.Go(func() error {
			if ctx.Err() == nil {
				m.File = c.file(m.source, m.role, nil)
			}
			return nil
		})
	}
	_ = workers.Wait() // none fails
	if !c.Separately {
		c.link(trees, all)
	}
	c.checkBuilds(ctx, trees, all)
	for _, m := range all.sorted() {
		if m.group == nil {
			g := &group{members: m.linked(func(other *member) bool { return m.Changed && other.Changed && other.isNamed })}
			for _, other := range g.members {
				other.group = g
			}
		}
	}
	return all
}

func (c *Converter) findTrees(sources []Source) []*kustomize.Tree {
	var files, dirs []string
	for _, s := range sources {
		if s.Name != Stdin && s.fault == nil && !s.isForeign {
			files = append(files, s.real)
		}
		if !slices.Contains(dirs, s.root) {
			dirs = append(dirs, s.root)
		}
	}
	editedKind := func(gvk schema.GroupVersionKind) string { return c.targetType(gvk).Kind }
	return kustomize.Trees(files, dirs, kustomize.Filter{Text: c.mayConcern, Kind: c.knows, EditedKind: editedKind})
}

// membersOf returns the files of trees that hold or select a known object, each with its role.
func membersOf(trees []*kustomize.Tree, sources []Source) members {
	named, all := map[string]Source{}, members{}
	for _, s := range sources {
		named[s.real] = s
	}
	get := func(path string) *member {
		if all[path] == nil {
			s, isNamed := named[path]
			if !isNamed {
				s = Source{Name: shown(path), real: path}
			}
			s.isForeign = false // kustomize reads it as YAML, whatever its name
			all[path] = &member{source: s, role: s.role(), isNamed: isNamed}
			all[path].role.Patched, all[path].role.Entries = map[int]bool{}, map[int]bool{}
		}
		return all[path]
	}
	for _, tree := range trees {
		for _, o := range tree.Objects {
			if _, isNamed := named[o.File]; isNamed {
				get(o.File)
			}
		}
		for _, use := range tree.Uses {
			if _, isNamed := named[use.PatchFile]; isNamed || use.PatchFile != "" && len(use.Objects) > 0 {
				get(use.PatchFile).role.Patch = true
			}
			for _, o := range use.Objects {
				get(o.File).role.Patched[o.Line] = true
				get(use.File).role.Entries[use.Line] = len(use.Remote) == 0
			}
		}
	}
	return all
}

// shown returns a real path as the user would type it.
func shown(path string) string {
	if here := kustomize.RealPath("."); here != string(filepath.Separator) {
		if relative, err := filepath.Rel(here, path); err == nil && len(relative) < len(path) {
			return relative
		}
	}
	return path
}

// link joins each patch with the files of its objects, and holds back those that belong with a file that stays.
func (c *Converter) link(trees []*kustomize.Tree, all members) {
	var uses []*kustomize.Use
	isKnown := map[*kustomize.Use]bool{}
	for _, tree := range trees {
		for _, use := range tree.Uses {
			if !isKnown[use] {
				isKnown[use], uses = true, append(uses, use)
			}
		}
	}
	for _, use := range uses {
		if c.dependsOnShape(use) {
			all.join(use)
		}
	}
	for _, use := range uses {
		if c.dependsOnShape(use) {
			all.holdForEntry(use)
		}
	}
	all.spreadHolds()
}

// dependsOnShape is false for a patch that works at any version: its target
// names none, so kustomize ignores its apiVersion, and no step changes a field.
func (c *Converter) dependsOnShape(use *kustomize.Use) bool {
	if !use.HasTarget || use.SelectsVersion {
		return true
	}
	return slices.ContainsFunc(slices.Concat(use.Objects, use.Remote), func(o *kustomize.Object) bool {
		return len(c.steps[o.Type]) > 0 || c.journey(o.Type) != nil
	})
}

func (all members) join(use *kustomize.Use) {
	patches := []*member{all[use.PatchFile]}
	if holder := all[use.File]; holder != nil && slices.Contains(holder.editedEntries, use.Line) {
		patches = append(patches, holder)
	}
	for _, patch := range patches {
		for _, o := range use.Objects {
			if base := all[o.File]; patch != nil && base != patch {
				patch.links, base.links = append(patch.links, base), append(base.links, patch)
			}
		}
	}
}

// holdForEntry holds the objects of an entry that a person has to convert, and a patch whose object is remote.
func (all members) holdForEntry(use *kustomize.Use) {
	if patch := all[use.PatchFile]; patch != nil && patch.Changed && len(use.Remote) > 0 {
		patch.hold(fmt.Sprintf("the %s that line %d patches comes from a remote base or a chart: convert the patch by hand when that changes", use.Remote[0].Type.Kind, use.Remote[0].Line))
	}
	holder := all[use.File]
	if holder == nil {
		return
	}
	for _, note := range holder.Notes {
		if note.Code != Manual || note.Line < use.Line || note.Line > use.LastLine {
			continue
		}
		for _, o := range use.Objects {
			if base := all[o.File]; base.Changed && note.Object == o.Type.Kind {
				base.hold(fmt.Sprintf("%s:%d selects it, and has to be converted by hand first", holder.Name, note.Line))
			}
		}
	}
}

// whyStays returns why a file will not get the change that it needs, or "".
func (m *member) whyStays() string {
	switch {
	case !m.isNamed && (m.Changed || m.unfinished || m.Has(Held)):
		return "is not among the files to convert"
	case m.Has(Failed, Unreadable):
		return "has an error"
	case m.unfinished:
		return "has to be converted by hand first"
	case m.Has(Held):
		return "is held back"
	}
	return ""
}

// spreadHolds holds each changed file that is linked, directly or not, with one that stays.
func (all members) spreadHolds() {
	for _, cause := range all.sorted() {
		why := cause.whyStays()
		if why == "" || len(cause.links) == 0 {
			continue
		}
		for _, m := range cause.linked(func(m *member) bool { return m.Changed && m.isNamed }) {
			if m != cause {
				m.hold(fmt.Sprintf("it belongs with %s, which %s", cause.Name, why))
			} else if m.Changed && m.isNamed {
				m.hold("a part of it " + why)
			}
		}
	}
}

// linked returns m, and the files that links lead to through wanted ones.
func (m *member) linked(isWanted func(*member) bool) []*member {
	found, seen := []*member{m}, map[*member]bool{m: true}
	for i := 0; i < len(found); i++ {
		for _, next := range found[i].links {
			if !seen[next] && isWanted(next) {
				seen[next], found = true, append(found, next)
			}
		}
	}
	return found
}

// hold takes back a file's change.
func (m *member) hold(why string) {
	m.Notes = append(m.Notes, Note{Code: Held, Message: why})
	m.settle()
}
