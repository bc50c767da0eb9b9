package test

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/crdshift/crdshift/internal/schema/coverage"
	"github.com/crdshift/crdshift/internal/schema/schemacheck"
	"github.com/crdshift/crdshift/internal/test/generate"
)

const (
	// triesPerObject bounds the objects generated for each one that is wanted.
	triesPerObject = 5
	// maxShrunk bounds the findings of one stage that get an object, as shrinking is the slow part.
	maxShrunk = 20
)

// A trial runs one stage on objects, and collects what it finds.
type trial struct {
	*stage
	seed    uint64
	wanted  int
	gaps    []coverage.Gap
	samples []sample
	// generator favours the fields that matter to the steps, and sparse none.
	generator, sparse *generate.Generator

	tally    Conversion
	findings []Finding
	seen     map[string]bool
	shrunk   int
	// firstInvalid is the first generated object that the source's schema has refused.
	firstInvalid map[string]any
	stashOnly    pathSet
	usage
	// accepted holds the answers of isAccepted.
	accepted map[string]bool
	// against is nil unless a webhook is compared with.
	against *comparison
}

func newTrial(s *stage, samples []sample, opts Options) *trial {
	t := &trial{stage: s, seed: opts.Seed, wanted: opts.Objects, seen: map[string]bool{}, usage: newUsage(), accepted: map[string]bool{}}
	if opts.Against != nil && s.served {
		t.against = &comparison{t, opts.Against.NewQuiz(s.source, s.target), opts.Against.NewQuiz(s.target, s.source), opts.IgnoreZero}
	}
	t.tally = Conversion{Kind: s.source.GroupVersionKind().Kind, From: s.from(), To: s.to(), NewShape: s.newShape}
	if s.journey != nil {
		t.tally.MovesTo = s.journey.To.GroupKind().String()
	}
	if !s.newShape {
		t.gaps = s.steps.Gaps(s.source, s.target)
	}
	for _, candidate := range samples {
		if candidate.gvk == s.source.GroupVersionKind() && isValid(s.source, candidate.object) {
			t.samples = append(t.samples, candidate)
		}
	}
	return t
}

func (t *trial) run(ctx context.Context) error {
	opts := t.generatorOptions()
	t.sparse = generate.New(t.source, generate.Options{Hints: opts.Hints, Sparse: true})
	var used []map[string]any
	for n := 0; t.tally.Used < t.wanted && n < t.wanted*triesPerObject; n++ {
		if err := ctx.Err(); err != nil {
			return err
		}
		// Where require refuses many objects, the next ones learn from those that got through.
		if n%t.wanted == 0 {
			opts.Samples, used = append(opts.Samples, used...), nil
			t.generator = generate.New(t.source, opts)
		}
		if obj, valid := t.generator.Object(t.seed, n); t.try(obj, valid).used {
			used = append(used, obj)
		}
	}
	for _, gap := range t.gaps {
		if err := ctx.Err(); err != nil {
			return err
		}
		t.probe(gap)
	}
	for _, s := range t.samples {
		obj := runtime.DeepCopyJSON(s.object)
		t.source.Default(obj)
		t.record(obj, t.judge(obj).faults, t.faults)
	}
	t.tryFinalizers(used)
	t.tryWithoutSpec()
	t.checkShare()
	t.tally.StashOnly = t.stashOnly.sorted()
	if t.against != nil {
		return t.against.run(ctx)
	}
	return nil
}

// try counts and judges one generated object.
func (t *trial) try(obj map[string]any, valid bool) verdict {
	if t.tally.Generated++; !valid {
		if t.firstInvalid == nil {
			t.firstInvalid = obj
		}
		return verdict{}
	}
	t.tally.Valid++
	v := t.judge(obj)
	if v.refusal != nil {
		t.tally.Refused++
	}
	if v.used {
		t.tally.Used++
	}
	if v.roundTrip {
		t.tally.RoundTrips++
	}
	for _, path := range v.stashOnly {
		t.stashOnly.add(path)
	}
	t.record(obj, v.faults, t.faults)
	return v
}

// record keeps each fault the first time that it shows, with the smallest object that shows it.
// faultsOf is how they were found.
func (t *trial) record(obj map[string]any, faults []Finding, faultsOf func(map[string]any) []Finding) {
	for _, f := range faults {
		if t.seen[f.Code+f.key] {
			continue
		}
		t.seen[f.Code+f.key] = true
		isFirstOfGroup := f.group == "" || !t.seen[f.Code+" group "+f.group]
		if t.seen[f.Code+" group "+f.group] = true; isFirstOfGroup && t.shrunk < maxShrunk {
			t.shrunk++
			f = t.shrink(obj, f, faultsOf)
		}
		t.add(f)
	}
}

func (t *trial) faults(obj map[string]any) []Finding { return t.judge(obj).faults }

func (t *trial) shrink(obj map[string]any, f Finding, faultsOf func(map[string]any) []Finding) Finding {
	_, hadSpec := obj["spec"]
	same := func(other Finding) bool { return other.Code == f.Code && other.key == f.key }
	small := generate.Shrink(obj, func(candidate map[string]any) bool {
		if _, hasSpec := candidate["spec"]; hasSpec != hadSpec || !isValid(t.source, candidate) {
			return false
		}
		// It has to fail as a cluster would store it, and as a golden file would hold it.
		stored := runtime.DeepCopyJSON(candidate)
		if t.source.Default(stored); !slices.ContainsFunc(faultsOf(stored), same) {
			return false
		}
		faults := faultsOf(candidate)
		i := slices.IndexFunc(faults, same)
		if i >= 0 {
			f = faults[i]
		}
		return i >= 0
	})
	f.Object = toTree(small)
	return f
}

func (t *trial) add(f Finding) {
	if t.isAccepted(f) {
		return
	}
	if f.Subject = t.tally.title(); f.path != nil {
		f.Path = f.path.String()
	}
	if len(t.hops) > 0 {
		f.position = t.hops[len(t.hops)-1].Position
	}
	if f.group != "" {
		f.group += " " + f.Subject
	}
	if f.key != "" {
		f.key = t.tally.Kind + " " + t.to() + " " + f.key
	}
	t.findings = append(t.findings, f)
}

// tryWithoutSpec tries the object that schemas allow only by oversight. What goes wrong with it is a warning.
func (t *trial) tryWithoutSpec() {
	obj, _ := t.generator.Object(t.seed, 0)
	if _, has := obj["spec"]; !has || t.newShape {
		return
	}
	delete(obj, "spec")
	delete(obj, "status")
	if !isValid(t.source, obj) {
		return
	}
	t.source.Default(obj)
	for _, f := range t.judge(obj).faults {
		if f.Severity == Error && !t.seen[f.Code+f.key] {
			t.add(Finding{
				Severity: Warning, Code: "NoSpec", Cause: "the schema allows an object with no spec, and it fails: " + f.Cause,
				Cure: "refuse it with a clear message, by a first step `require: {rule: has(self.spec), message: ...}`",
			})
			return
		}
	}
}

// checkShare keeps a run that used few objects from looking like a proof.
func (t *trial) checkShare() {
	const cure = "add a golden file with an object that converts: generated objects then vary it"
	cause := fmt.Sprintf("of %d generated objects, %d were valid and %d of those passed require", t.tally.Generated, t.tally.Valid, t.tally.Used)
	if t.tally.Valid < t.tally.Generated/2 {
		cause += t.whyInvalid()
	}
	switch {
	case t.newShape:
	case t.tally.Valid == 0:
		t.add(Finding{Severity: Error, Code: "NothingTested", Cause: cause, Cure: "correct the schema if no object can meet it; else " + cure})
	case t.tally.Used == 0:
		t.add(Finding{Severity: Error, Code: "NothingTested", Cause: cause, Cure: cure})
	case t.tally.Used < t.wanted/5:
		t.add(Finding{Severity: Warning, Code: "FewObjects", Cause: cause, Cure: cure})
	}
}

// whyInvalid returns what the validator says of a generated object, as the end of a sentence.
func (t *trial) whyInvalid() string {
	errs := schemacheck.Judge(t.source, runtime.DeepCopyJSON(t.firstInvalid), schemacheck.Update).Errors
	if len(errs) == 0 {
		return ""
	}
	return fmt.Sprintf("; of one that is not valid, the schema of %s says: %.600s", t.from(), errs.ToAggregate())
}

// tryFinalizers gives an object the finalizers that the steps name, which no schema describes.
func (t *trial) tryFinalizers(used []map[string]any) {
	var names []any
	for _, e := range t.steps {
		if e.Finalizer != "" {
			names = append(names, e.Finalizer)
		}
	}
	if len(names) > 0 && len(used) > 0 && !t.served && !t.newShape {
		obj := runtime.DeepCopyJSON(used[0])
		obj["metadata"].(map[string]any)["finalizers"] = names
		t.try(obj, true)
	}
}
