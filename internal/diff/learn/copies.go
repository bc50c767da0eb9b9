package learn

import (
	"cmp"
	"slices"

	"github.com/crdshift/crdshift/internal/diff/draft"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/test/ownwebhook"
)

// WithoutCopies returns the examples without each annotation in which a result keeps a copy of its
// input. A value that is found in there has not moved. It returns a question for each such annotation.
func (e Examples) WithoutCopies() (_ Examples, questions []draft.Step) {
	var keys []string
	for _, example := range slices.Concat(e.Forward, e.Backward) {
		for _, m := range example.Out.Get("metadata", "annotations").Members() {
			if !slices.Contains(keys, m.Key) && isCopy(m.Value.Text(), example.In) {
				keys = append(keys, m.Key)
				questions = append(questions, draft.Ask(objpath.Of("metadata", "annotations", m.Key),
					"the old conversion keeps a copy of the whole object here, and these steps keep only what the other version lacks, in the stash: "+
						`read from it what stored objects still need, as the manual's "Replacing a hand-written webhook" shows`))
			}
		}
	}
	strip := func(all []ownwebhook.Example) (stripped []ownwebhook.Example) {
		for _, example := range all {
			example.In, example.Out = example.In.Clone(), example.Out.Clone()
			for _, key := range keys {
				example.In.Get("metadata", "annotations").Delete(key)
				example.Out.Get("metadata", "annotations").Delete(key)
			}
			stripped = append(stripped, example)
		}
		return stripped
	}
	return Examples{strip(e.Forward), strip(e.Backward)}, questions
}

// isCopy reports whether a text is JSON with all of an object's spec, alone or in an object. Go's types may have added zero values.
func isCopy(text string, object *jsontree.Node) bool {
	const telling = 2
	copied, err := jsontree.Parse([]byte(text))
	if err != nil || !object.Get("spec").Is(jsontree.Object) {
		return false
	}
	if copied.Get("spec").Is(jsontree.Object) && copied.Get("kind").Text() == object.Get("kind").Text() {
		return true
	}
	spec := object.Get("spec").WithoutZeros()
	return spec.Len() >= telling && jsontree.Equal(spec, cmp.Or(copied.Get("spec"), copied).WithoutZeros())
}
