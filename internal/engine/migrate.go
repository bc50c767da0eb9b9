package engine

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// Options adjust Migrate.
type Options struct {
	// Stash keeps what the new version cannot hold in the stash, as the webhook does.
	Stash bool
	// Partial is for a configuration that someone applied, which holds only what
	// they wrote: default, require, emit and CEL that reads an absent field are skipped.
	Partial bool
	// Schemas may be nil.
	Schemas Schemas
	// Activity, which may be nil, is added to.
	Activity Activity
}

// Migrate takes an object through what is pending in its version, and to today's
// shape of another. It restores what a stash in the object holds for those
// versions. The Result points into object, which must not change.
func (k *Kind) Migrate(object []byte, to string, options Options) (*Result, error) {
	input, err := openAll(object)
	if err != nil {
		return nil, err
	}
	gvk := schema.FromAPIVersionAndKind(input.Get("apiVersion").Text(), input.Get("kind").Text())
	if gvk.GroupKind() != k.GroupKind {
		return nil, failureOf(input, fmt.Errorf("it is not a %s", k.GroupKind))
	}
	plan, err := k.Plan(gvk.Version, to)
	if err != nil {
		return nil, failureOf(input, err)
	}
	return migrateAlong(plan, input, options)
}

// Run is Migrate for some Migrations within the object's version.
func Run(hops []Hop, object []byte, options Options) (*Result, error) {
	input, err := openAll(object)
	if err != nil {
		return nil, err
	}
	return migrateAlong(hops, input, options)
}

// RunBack returns what their inverse steps make of an object. It leaves out a value that has no old shape.
func RunBack(hops []Hop, object *jsontree.Node) (_ *jsontree.Node, err error) {
	var c conversion
	for _, h := range slices.Backward(hops) {
		if object, err = c.back(h, object); err != nil {
			return nil, err
		}
	}
	return object, nil
}

func openAll(object []byte) (*jsontree.Node, error) {
	scanner := jsontree.NewScanner(object)
	tree, err := scanner.Value(jsontree.MaxDepth)
	return tree, errors.Join(err, scanner.End())
}

func migrateAlong(plan []Hop, input *jsontree.Node, options Options) (*Result, error) {
	c := conversion{stashing: options.Stash, schemas: options.Schemas, record: newRecord(input)}
	c.record.activity = options.Activity
	if options.Partial {
		c.mode = applied
	}
	output, err := c.along(plan, input.Clone())
	if err != nil {
		return nil, err
	}
	if err := checkLabels(input, output); err != nil {
		return nil, err
	}
	return &Result{
		Object: output.Bytes(), Changed: !jsontree.Equal(input, output), Emitted: c.record.emitted,
		input: input, output: output, record: c.record,
	}, nil
}

// CheckIdempotent returns an error if migrating a Result again would change it.
func (k *Kind) CheckIdempotent(first *Result) error {
	const cure = "a Migration within one version has to leave its own result alone: guard the step with a when that holds only for the old shape"
	k = k.Settled()
	version := versionOf(first.output)
	if len(k.Pending(version, version)) == 0 {
		return nil
	}
	second, err := k.Migrate(first.Object, version, Options{})
	if failure, ok := errors.AsType[*StepError](err); ok {
		return fmt.Errorf("not idempotent: a second run fails: %s; %s", failure.Cause(), cure)
	}
	if err != nil || !second.Changed {
		return err
	}
	path, culprit := jsontree.Diff(second.input, second.output)[0].Path, ""
	for _, h := range k.Pending(version, version) {
		h.Walk(false, func(e Effect) bool {
			for _, written := range e.Writes() {
				if culprit == "" && written.Overlaps(path) {
					culprit = fmt.Sprintf(" (%s at %s)", e.Action, e.Position)
				}
			}
			return culprit == ""
		})
	}
	return fmt.Errorf("not idempotent: a second run changes %s%s; %s", path.Pattern(), culprit, cure)
}

// checkLabels refuses a label or annotation that a step made something other than text.
func checkLabels(input, output *jsontree.Node) error {
	for _, key := range []string{"labels", "annotations"} {
		before := input.Get("metadata", key).Lookup()
		for i, m := range output.Get("metadata", key).Members() {
			if !m.Value.Is(jsontree.String) && !jsontree.Equal(m.Value, before.Get(m.Key, i)) {
				return failureOf(input, fmt.Errorf("%s: the steps leave %s here, and it has to be a string: add a cast", objpath.Of("metadata", key, m.Key), m.Value.Kind()))
			}
		}
	}
	return nil
}
