// Package oldwrite turns a write in an old shape into the one that the converted manifest would have made.
//
// An admission webhook sees no manifest. It sees the stored object, in the new shape, with the
// write merged into it and the new schema's defaults filled in. So the old fields are taken
// out, the rest goes back to the old shape, they are put in there, and the steps run. What
// that changes is merged into the rest.
package oldwrite

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/managedfields"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/webhook/expansion"
)

// Converter is for one version and one span of its history. It is safe for concurrent use.
type Converter struct {
	shapes *expansion.Shapes
	// outputs holds those from each hop on.
	outputs []func() []expansion.Output
	// translator is nil if the version's schema is not known.
	translator *managedfields.Translator
}

// New returns a Converter. translator may be nil.
func New(shapes *expansion.Shapes, translator *managedfields.Translator) *Converter {
	c := &Converter{shapes: shapes, translator: translator}
	for hop := range shapes.Hops {
		c.outputs = append(c.outputs, sync.OnceValue(func() []expansion.Output { return shapes.Outputs(hop) }))
	}
	return c
}

// Request is one write.
type Request struct {
	// Object is what the API server is about to store. Stored is nil for a create.
	Object, Stored *jsontree.Node
	// Manager is the field manager, if the request names one.
	Manager, Subresource string
	DryRun               bool
	Defaults             expansion.Defaults
	// Forcing are the managers whose applies take other managers' fields.
	Forcing []string
}

// Reply is a converted write.
type Reply struct {
	Object *jsontree.Node
	// Manager is the writer, or "".
	Manager  string
	Warnings []string
}

// write is a Request on its way. None of its objects has managedFields.
type write struct {
	*Converter
	Request
	owners *managedfields.Admitted
	lists  *managedfields.Lists
	// old holds the paths of the old fields in Object, and age the hop that gives up the oldest.
	old []objpath.Path
	age int
	// guards are those of the old fields.
	guards []objpath.Path
}

// Convert returns nil if a write is to pass as it is. An error is the reason to deny it, and may be merge.Conflicts.
func (c *Converter) Convert(r Request) (*Reply, error) {
	if c.awaitsMigration(r.Stored) {
		return c.convertMigrating(r)
	}
	if r.Subresource != "" && r.Stored != nil {
		r.Object = withStatusOf(r.Stored, r.Object)
	}
	owners, err := managedfields.Admit(r.Stored, r.Object, r.Manager, r.Subresource)
	if err != nil {
		return nil, fmt.Errorf("its managedFields cannot be read: %w", err)
	}
	sentOwners := r.Object.Get("metadata", "managedFields")
	r.Object, r.Stored = withoutOwners(r.Object), withoutOwners(r.Stored)
	w := &write{Converter: c, Request: r, owners: owners, lists: owners.Lists()}
	w.findOldFields()
	result, steps, err := w.convert()
	if err != nil || jsontree.Equal(result, w.Object) {
		return nil, err
	}
	reply := &Reply{Object: result, Manager: owners.Manager, Warnings: w.warnings(result)}
	w.convertLastApplied(result)
	settled, err := w.settleOwners(result, steps)
	if settled == nil {
		settled = sentOwners
	}
	if settled != nil {
		result.Get("metadata").Set("managedFields", settled)
	}
	return reply, err
}

// withStatusOf returns what the API server keeps of a write to the status.
func withStatusOf(stored, sent *jsontree.Node) *jsontree.Node {
	object := stored.Clone()
	copyField(object, sent, "status")
	copyField(object.Get("metadata"), sent.Get("metadata"), "managedFields")
	return object
}

func copyField(to, from *jsontree.Node, key string) {
	to.Delete(key)
	if value := from.Get(key); value != nil {
		to.Set(key, value)
	}
}

func withoutOwners(object *jsontree.Node) *jsontree.Node {
	object = object.Clone()
	object.Get("metadata").Delete("managedFields")
	return object
}

// outcome is a run of the steps.
type outcome struct {
	*engine.Result
	value *jsontree.Node
}

func (w *write) run(object *jsontree.Node, options engine.Options) (outcome, error) {
	result, err := engine.Run(w.shapes.Hops, object.Bytes(), options)
	if err != nil {
		return outcome{}, err
	}
	value, err := jsontree.Parse(result.Object)
	return outcome{result, value}, err
}

var (
	whole   = engine.Options{}
	partial = engine.Options{Partial: true}
)

// convert returns what to store, and the run of the steps that has seen the old fields.
func (w *write) convert() (*jsontree.Node, outcome, error) {
	v, err := w.views()
	if err != nil {
		return nil, outcome{}, err
	}
	now, err := w.run(v.with, whole)
	if err != nil {
		return nil, now, err
	}
	if err := w.checkEmits(now, v.without); err != nil {
		return nil, now, err
	}
	was, err := w.run(v.without, partial)
	if err != nil {
		return nil, now, err
	}
	m := &merger{write: w, now: now}
	result := m.value(nil, v.rest, was.value, now.value, w.Stored)
	if err := errors.Join(m.err, w.checkOperands(v.guessed, result)); err != nil {
		return nil, now, err
	}
	w.keepStored(result)
	return result, now, w.checkConverted(result)
}

// checkEmits lets pass what the stored object would emit by itself, once it has gone back.
func (w *write) checkEmits(now outcome, without *jsontree.Node) error {
	if len(now.Emitted) == 0 {
		return nil
	}
	if was, err := w.run(without, whole); err == nil && len(w.old) > 0 && slices.EqualFunc(was.Emitted, now.Emitted, slices.Equal) {
		return nil
	}
	emitted, _ := jsontree.Parse(now.Emitted[0]) // the engine wrote it
	return fmt.Errorf("in the new shape, a part of this is the %s, which a webhook cannot create: run `crdshift convert` on the manifest, and apply both", engine.Describe(emitted))
}

func (w *write) settleOwners(result *jsontree.Node, steps outcome) (*jsontree.Node, error) {
	c := managedfields.Conversion{Converted: steps.value, Result: result, DryRun: w.DryRun, Overrides: w.overrides}
	c.Origin = func(path objpath.Path) ([]objpath.Path, bool) {
		sources, derived := steps.Origin(path)
		return slices.DeleteFunc(sources, func(p objpath.Path) bool { return w.Object.Find(p) == nil }), derived
	}
	if w.translator != nil {
		// The schema may be another release's, and then an object need not fit it.
		if settled, err := w.owners.Settle(w.translator, c); err == nil || isConflict(err) {
			return settled, err
		}
	}
	translator, err := w.lists.Translator(schema.FromAPIVersionAndKind(result.Get("apiVersion").Text(), result.Get("kind").Text()))
	if err != nil {
		return nil, err
	}
	return w.owners.Settle(translator, c)
}

// overrides also covers kubectl's step from client-side to server-side apply, as the API server does.
func (w *write) overrides(owner string) bool {
	return slices.Contains(w.Forcing, w.owners.Manager) || w.owners.Manager == "kubectl" && owner == "kubectl-client-side-apply"
}

// maxWarnings keeps them within what the API server passes on.
const maxWarnings = 10

// warnings name paths, and never values.
func (w *write) warnings(result *jsontree.Node) (texts []string) {
	add := func(format string, args ...any) {
		if text := fmt.Sprintf(format, args...); !slices.Contains(texts, text) && len(texts) < maxWarnings {
			texts = append(texts, text)
		}
	}
	for _, path := range w.old {
		if !jsontree.Equal(w.Object.Find(path), result.Find(path)) {
			add("%s is deprecated: %s (crdshift convert rewrites the manifest)", path.Pattern(), w.shapes.Advice(path))
		}
	}
	if len(texts) == 0 {
		for _, c := range jsontree.Diff(w.Object, result) {
			add("%s is written in a deprecated form (crdshift convert rewrites the manifest)", c.Path.Pattern())
		}
	}
	return texts
}
