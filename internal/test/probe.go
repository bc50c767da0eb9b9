package test

import (
	"fmt"

	"github.com/crdshift/crdshift/internal/diff/acceptance"
	"github.com/crdshift/crdshift/internal/schema/coverage"
	"github.com/crdshift/crdshift/internal/test/generate"
)

// A gap is probed until probesWanted objects have been used, or a require that
// reads its field has refused probesRefused, or probeTries have been made.
const (
	probesWanted  = 4
	probesRefused = 10
	probeTries    = 40
)

// probe aims objects at a gap between the schemas, since only an object can tell
// what CEL makes of it. If no such object can be used, the schemas decide.
func (t *trial) probe(gap coverage.Gap) {
	guarded := t.steps.Guards(gap.From)
	if gap.Kind == coverage.Narrowed {
		// diff needs such an acceptance, whether or not an object shows why.
		t.isAccepted(Finding{Code: acceptance.Stricter, path: gap.To, aliases: []string{"BoundTightened", "PatternChanged", "RuleAdded", "RuleChanged", "CompositionChanged"}})
	}
	if warning, ok := unprobed(gap); ok {
		if !guarded {
			t.add(warning)
		}
		return
	}
	used, refused := 0, 0
	for n := 0; n < probeTries && used < probesWanted && (used > 0 || !guarded || refused < probesRefused); n++ {
		// Every other object has little else in it, so that no require refuses it for another reason.
		generator := []*generate.Generator{t.sparse, t.generator}[n%2]
		// Counted from past the other objects, which these would otherwise resemble.
		obj, valid := generator.With(t.seed, t.wanted*triesPerObject+n, gap.Witness, gap.Value)
		if !valid {
			continue
		}
		if t.try(obj, true).used {
			used++
		} else {
			refused++
		}
	}
	if used > 0 || !gap.Certain || guarded && refused > 0 {
		return
	}
	f := t.prunedFault(gap.From, gap.To)
	if gap.Kind == coverage.EnumValue {
		f = enumFault(gap.To, gap.Value, "is not in the target's enum")
	}
	if !t.seen[f.Code+f.key] {
		t.add(f)
	}
}

// unprobed returns the warning for a gap that no generated object would show.
func unprobed(gap coverage.Gap) (Finding, bool) {
	switch gap.Kind {
	case coverage.Smaller:
		return Finding{
			Severity: Warning, Code: "Smaller", key: gap.To.String(), path: gap.To, aliases: []string{acceptance.Stricter, "BoundTightened"}, group: "limit",
			Cause: fmt.Sprintf("%s may hold fewer entries under the target schema, and generated objects are too small to reach the limit", gap.To),
			Cure:  "state the limit in a require step; `crdshift plan` finds the objects that are past it",
		}, true
	case coverage.Undeclared:
		parent := gap.To[:len(gap.To)-1]
		return Finding{
			Severity: Warning, Code: "Undeclared", key: parent.String(), path: gap.To, group: "field",
			Cause: fmt.Sprintf("the target schema does not name %s: it stays only because %s keeps unknown fields, and the operator may never read it", gap.To, parent),
			Cure:  "move or remove it, and any sibling like it",
		}, true
	default:
		return Finding{}, false
	}
}
