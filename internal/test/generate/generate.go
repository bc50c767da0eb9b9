// Package generate makes seeded objects that are valid under a CRD's schema,
// and shrinks one that shows a fault to the fields that matter.
package generate

import (
	"fmt"
	"math/rand/v2"

	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// Options steer a Generator towards the objects that are worth making.
type Options struct {
	// Hints name the fields to fill most of the time. A large schema has
	// thousands of others, of which each object gets a few.
	Hints []Hint
	// Words are strings that mean something to the caller. Any hinted string may get one.
	Words []string
	// Samples are valid objects. Some generated objects are variations of
	// them, and so keep relations between fields that no schema states.
	Samples []map[string]any
	// Sparse leaves hinted fields out as often as any other. Their values still count.
	Sparse bool
}

// A Generator makes objects of one version of one kind. It is safe for concurrent use.
type Generator struct {
	schema  *crd.Schema
	hints   *hintTree
	words   []string
	samples []map[string]any
	sparse  bool
}

// New returns a Generator for the objects of s.
func New(s *crd.Schema, opts Options) *Generator {
	return &Generator{schema: s, hints: newHintTree(opts.Hints), words: opts.Words, samples: opts.Samples, sparse: opts.Sparse}
}

// Object returns the n-th object of a seed, pruned and defaulted as the API
// server would store it, and whether it is valid. Rules that no generator can
// solve, such as CEL, make a few invalid.
func (g *Generator) Object(seed uint64, n int) (obj map[string]any, valid bool) {
	return g.With(seed, n, nil, nil)
}

// With is Object, but fills the field at path, with value unless that is nil.
// The object counts as valid only if it has the field.
func (g *Generator) With(seed uint64, n int, path objpath.Path, value any) (obj map[string]any, valid bool) {
	source := newSource(seed, n)
	for range attempts {
		b := newBuilder(source)
		obj = g.build(b, n, path, value)
		if b.repair(g.schema, obj) && holds(obj, path, value) {
			return obj, true
		}
	}
	return obj, false
}

// attempts is how often an object is begun again when it cannot be made valid.
const attempts = 4

func (g *Generator) build(b *builder, n int, path objpath.Path, value any) map[string]any {
	if b.words = g.words; g.sparse {
		b.density = 0.05
	}
	root := place{schema: g.schema.Structural(), hints: g.hints, root: true}
	if path != nil {
		root.want = &want{path: path, value: value}
	}
	if len(g.samples) > 0 && b.chance(0.4) {
		root.sample = pick(b, g.samples)
	}
	obj := b.object(root)

	gvk := g.schema.GroupVersionKind()
	obj["apiVersion"], obj["kind"] = gvk.GroupVersion().String(), gvk.Kind
	meta := b.metadata(root)
	meta["name"] = fmt.Sprintf("generated-%d", n)
	if g.schema.Namespaced() {
		meta["namespace"] = "default"
	}
	obj["metadata"] = meta
	return obj
}

// A builder holds the random choices of one object.
type builder struct {
	rand  *rand.Rand
	words []string
	// density is the chance that a hinted field is filled. It varies between
	// objects so that both nearly empty and nearly full ones turn up.
	density float64
	// fidelity is the chance that a field stays as the sample has it.
	fidelity float64
	// spare is how many more optional fields without a hint may be filled.
	spare int
	// hinted is the same for hinted fields: hints multiply in lists of lists.
	hinted int
}

func newSource(seed uint64, n int) *rand.Rand {
	return rand.New(rand.NewPCG(seed, uint64(n))) //nolint:gosec // Reproducible on purpose.
}

func newBuilder(source *rand.Rand) *builder {
	b := &builder{rand: source, spare: 60, hinted: 400}
	b.density = pick(b, []float64{0.3, 0.6, 0.8, 0.95})
	b.fidelity = pick(b, []float64{0.8, 0.9, 0.97})
	return b
}

func (b *builder) chance(p float64) bool { return b.rand.Float64() < p }

func pick[T any](b *builder, from []T) T { return from[b.rand.IntN(len(from))] }
