package kustomize

import (
	"cmp"
	"maps"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/files/input"
)

// Tree is all that one build reads: an overlay with its bases, components and patches.
type Tree struct {
	// Dir is the directory that is built. File has, at Line, the kustomization or the Flux object that asks for it.
	Dir, File string
	Line      int
	// Files holds every file that it names.
	Files map[string]bool
	// Objects are the wanted ones among its resources.
	Objects []*Object
	Uses    []*Use

	root   *kustomization
	isFlux bool
	filter Filter
}

// Object is a document in a file.
type Object struct {
	File string
	Line int
	Type schema.GroupVersionKind
	// Name and Namespace are as written.
	Name, Namespace string
}

// Use is an Entry with the objects that it may select. Only kinds and names are compared, so they may be too many.
type Use struct {
	*Entry
	Objects []*Object
	// Remote holds the documents of the patch whose object is not on the disk.
	Remote []*Object
}

// content is what a kustomization passes on to the one that includes it.
type content struct {
	objects   []named
	uses      map[*Use]bool
	files     map[string]bool
	hasRemote bool
}

// named is an object with the names that prefixes and suffixes have given it. A patch may use any of them.
type named struct {
	*Object
	names []string
}

func (r *repository) newTree(root *kustomization, isFlux bool) *Tree {
	c := r.contentOf(root)
	t := &Tree{Dir: root.dir, File: root.file, Line: root.line, Files: c.files, root: root, isFlux: isFlux, filter: r.filter}
	for _, o := range c.objects {
		t.Objects = append(t.Objects, o.Object)
	}
	t.Uses = slices.SortedFunc(maps.Keys(c.uses), func(a, b *Use) int {
		return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line)
	})
	return t
}

func (r *repository) contentOf(k *kustomization) *content {
	if r.contents[k] == nil {
		c := &content{uses: map[*Use]bool{}, files: map[string]bool{}}
		r.apply(k, c)
		r.contents[k] = c
	}
	return r.contents[k]
}

// apply adds a kustomization to c. For a component, c has the objects of the kustomization that includes it.
func (r *repository) apply(k *kustomization, c *content) {
	if r.open[k] {
		return
	}
	r.open[k] = true
	defer delete(r.open, k)
	c.files[k.file], c.hasRemote = true, c.hasRemote || k.hasRemote
	for _, path := range k.resources {
		if isFile(path) {
			c.files[path] = true
			for _, o := range r.objectsIn(path) {
				c.objects = append(c.objects, named{o, []string{o.Name}})
			}
		} else if base := r.kustomization(path); base != nil && !r.open[base] {
			c.include(r.contentOf(base))
		}
	}
	for _, path := range k.components {
		if component := r.kustomization(path); component != nil {
			r.apply(component, c)
		}
	}
	if prefix, suffix := input.Text(k.node, "namePrefix"), input.Text(k.node, "nameSuffix"); prefix+suffix != "" {
		for i, o := range c.objects {
			c.objects[i].names = append(slices.Clip(o.names), prefix+o.names[len(o.names)-1]+suffix)
		}
	}
	for _, e := range k.entries {
		c.uses[r.use(e, c)], c.files[e.File] = true, true
		if e.PatchFile != "" {
			c.files[e.PatchFile] = true
		}
	}
}

// include adds each object once, however many bases bring it.
func (c *content) include(base *content) {
	index := make(map[*Object]int, len(c.objects))
	for i, o := range c.objects {
		index[o.Object] = i
	}
	for _, o := range base.objects {
		if i, found := index[o.Object]; found {
			isKnown := func(name string) bool { return slices.Contains(c.objects[i].names, name) }
			c.objects[i].names = append(slices.DeleteFunc(slices.Clone(o.names), isKnown), c.objects[i].names...)
		} else {
			c.objects = append(c.objects, o)
		}
	}
	maps.Copy(c.uses, base.uses)
	maps.Copy(c.files, base.files)
	c.hasRemote = c.hasRemote || base.hasRemote
}

func (r *repository) use(e *Entry, c *content) *Use {
	use := &Use{Entry: e}
	add := func(matches func(named) bool) (found bool) {
		for _, o := range c.objects {
			if matches(o) {
				use.Objects, found = append(use.Objects, o.Object), true
			}
		}
		return found
	}
	for _, selector := range e.selectors {
		add(matcher(selector))
	}
	for _, doc := range slices.Concat(r.objectsIn(e.PatchFile), r.parseObjects(e.File, []byte(e.inline))) {
		isOfKind := func(o named) bool { return o.Type.Kind == doc.Type.Kind }
		isFound := len(use.Objects) > 0
		if !e.HasTarget {
			isFound = add(func(o named) bool { return isOfKind(o) && slices.Contains(o.names, doc.Name) })
		}
		switch {
		case isFound:
		case c.hasRemote:
			use.Remote = append(use.Remote, doc)
		case !e.HasTarget: // another patch may have renamed it
			add(isOfKind)
		}
	}
	return use
}

// matcher reads a selector's kind and name as kustomize does, as patterns.
func matcher(selector *yaml.Node) func(named) bool {
	pattern := func(key string) func(string) bool {
		text := input.Text(selector, key)
		compiled, err := regexp.Compile("^(?:" + text + ")$")
		return func(value string) bool { return text == "" || err != nil || compiled.MatchString(value) }
	}
	isKind, isName := pattern("kind"), pattern("name")
	return func(o named) bool { return isKind(o.Type.Kind) && slices.ContainsFunc(o.names, isName) }
}
