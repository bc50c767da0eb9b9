package ownwebhook

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/schema/schemacheck"
	"github.com/crdshift/crdshift/internal/test/generate"
)

// Example is an object, and what a conversion has made of it. Out is nil if that has refused.
type Example struct {
	In, Out *jsontree.Node
	Refusal Refusal
}

// Quiz puts the objects of one version to a webhook. It is for one goroutine.
type Quiz struct {
	webhook        *Webhook
	source, target *crd.Schema
	// flavours holds what the webhook has shown to want in a string, by its path.
	flavours map[string]flavour
	serial   int64
}

// NewQuiz returns one for the conversion between two versions.
func (w *Webhook) NewQuiz(source, target *crd.Schema) *Quiz {
	return &Quiz{webhook: w, source: source, target: target, flavours: map[string]flavour{}, serial: 100}
}

// Ask converts an object. Where the webhook has wanted text of some form that the schema does not
// state, such as a duration, the object gets that first.
func (q *Quiz) Ask(ctx context.Context, object *jsontree.Node) (Example, error) {
	for {
		q.eachString(object, func(path objpath.Path, value *jsontree.Node) {
			if f := q.flavours[path.String()]; f != nil {
				q.replace(path, value, f)
			}
		})
		out, refusal, err := q.Convert(ctx, object)
		if out != nil || err != nil {
			return Example{In: object, Out: out}, err
		}
		if hasLearnt, err := q.taste(ctx, object); err != nil || !hasLearnt {
			return Example{In: object, Refusal: refusal}, err
		}
	}
}

// Convert asks about an object as it is. The result is nil if the webhook refuses.
func (q *Quiz) Convert(ctx context.Context, object *jsontree.Node) (*jsontree.Node, Refusal, error) {
	out, err := q.webhook.convert(ctx, object, q.target.GroupVersionKind().GroupVersion().String())
	if refusal, isRefused := errors.AsType[Refusal](err); isRefused {
		return nil, refusal, nil
	}
	return out, "", err
}

// A field is asked about until the webhook has converted wanted objects that have it, or tries have been made.
const wanted, tries = 6, 12

// Survey returns examples that have every field several times, each with a value that nothing else has.
func (q *Quiz) Survey(ctx context.Context, seed uint64) (examples []Example, _ error) {
	fields := leaves(nil, q.source.Structural())
	var hints []generate.Hint
	for _, path := range fields {
		hints = append(hints, generate.Hint{Path: path})
	}
	generators := []*generate.Generator{generate.New(q.source, generate.Options{Hints: hints}), generate.New(q.source, generate.Options{Sparse: true})}
	seen, n := map[string]int{}, 0
	var refusal Refusal
	for _, path := range fields {
		for try := 0; try < tries && seen[path.String()] < wanted; try++ {
			n++
			generated, _ := generators[try%2].With(seed, n, path, nil) // a webhook takes an invalid one too
			object, _ := jsontree.FromAny(generated)
			q.makeUnique(object)
			example, err := q.Ask(ctx, object)
			if err != nil {
				return nil, err
			}
			if example.Out == nil {
				refusal = example.Refusal
				continue
			}
			examples = append(examples, example)
			has := map[string]bool{}
			q.eachLeaf(object, func(path objpath.Path, value *jsontree.Node) {
				has[path.String()] = has[path.String()] || !value.IsZero()
			})
			for field, isSet := range has {
				if isSet {
					seen[field]++
				}
			}
		}
	}
	if len(examples) == 0 && refusal != "" {
		return nil, fmt.Errorf("the webhook refuses every %s: %w", q.source.GroupVersionKind(), refusal)
	}
	return examples, nil
}

// leaves returns the fields of a schema that have none in them.
func leaves(at objpath.Path, node *structuralschema.Structural) (paths []objpath.Path) {
	segments := append(objpath.Of(slices.Sorted(maps.Keys(node.Properties))...), objpath.Segment{Kind: objpath.Every})
	for _, segment := range segments {
		if inner := crd.Child(node, segment); inner != nil && (len(at) > 0 || !isObjectMeta(segment)) {
			paths = append(paths, leaves(at.Join(segment), inner)...)
		}
	}
	if paths == nil && len(at) > 0 {
		return []objpath.Path{at}
	}
	return paths
}

func isObjectMeta(s objpath.Segment) bool {
	return s.Name == "apiVersion" || s.Name == "kind" || s.Name == "metadata"
}

// eachLeaf visits the values of an object that its schema has no fields in, each with its path in the schema.
func (q *Quiz) eachLeaf(object *jsontree.Node, visit func(objpath.Path, *jsontree.Node)) {
	object.Walk(func(path objpath.Path, value *jsontree.Node) bool {
		if len(path) == 0 {
			return true
		}
		node, _ := q.source.At(path)
		if node == nil || isObjectMeta(path[0]) {
			return false
		}
		isLeaf := len(node.Properties) == 0 && crd.Child(node, objpath.Segment{Kind: objpath.Every}) == nil
		if isLeaf {
			visit(q.source.General(path), value)
		}
		return !isLeaf
	})
}

// Differences returns how a result departs from an example's, as the API server would serve both,
// but for the stash. Old is the example's.
func Differences(target *crd.Schema, want, got *jsontree.Node, ignoreZero bool) []jsontree.Change {
	shown := func(object *jsontree.Node) *jsontree.Node {
		if target != nil {
			object = schemacheck.Read(target, object)
		}
		// Of the metadata, a conversion can change only labels and annotations.
		object, metadata := object.Clone(), object.Get("metadata")
		if ignoreZero {
			object = object.WithoutZeros()
		}
		kept := jsontree.NewObject()
		for _, key := range []string{"labels", "annotations"} {
			kept.Set(key, jsontree.NewObject(slices.Clone(metadata.Get(key).Members())...))
		}
		kept.Get("annotations").Delete(engine.StashAnnotation)
		object.Set("metadata", kept)
		return object
	}
	return jsontree.Diff(shown(want), shown(got))
}

// Show returns the start of a value's JSON, for a message.
func Show(value *jsontree.Node) string {
	if value == nil {
		return "absent"
	}
	return fmt.Sprintf("%.80s", value.Bytes())
}
