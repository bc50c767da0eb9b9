package diff

import (
	"fmt"
	"slices"

	"github.com/crdshift/crdshift/internal/diff/acceptance"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

var validation = []Code{BoundTightened, PatternChanged, FormatChanged, RuleAdded, RuleChanged, CompositionChanged, ListTypeChanged, ListKeysChanged}

// isStricter reports whether a change is validation that was not there, of a field that keeps its type.
func (c Change) isStricter() bool {
	return slices.Contains(validation, c.Code) || c.Code == EnumNarrowed && c.old != nil && len(c.old.Enum) == 0
}

// finding names a change also as test would.
func (c Change) finding() acceptance.Finding {
	f := acceptance.Finding{Codes: []string{string(c.Code)}}
	if path, err := objpath.Parse(c.Path); err == nil && c.Path != "" {
		f.Paths = []objpath.Path{path, c.at}
	}
	switch {
	case c.isStricter():
		f.Codes = append(f.Codes, acceptance.Stricter, "Invalid")
	case c.Code == RequiredAdded:
		f.Codes = append(f.Codes, "Invalid")
	case c.Code == EnumNarrowed:
		f.Codes = append(f.Codes, "EnumValue")
	case c.Code == FieldRemoved || c.Code == UnknownFieldsPruned:
		f.Codes = append(f.Codes, "Pruned")
	}
	return f
}

// acceptor applies the acceptances of the Migrations that a comparison goes through.
type acceptor struct {
	ledger acceptance.Ledger
	asked  []*engine.Migration
}

// accept marks the breaking changes that one of the Migrations accepts.
func (a *acceptor) accept(migrations []*engine.Migration, changes []Change) {
	for _, m := range migrations {
		if !slices.Contains(a.asked, m) {
			a.asked = append(a.asked, m)
		}
	}
	for i, c := range changes {
		if c.Status == Breaking && a.ledger.Accepts(migrations, c.finding()) {
			changes[i].Status = Allowed
		}
	}
}

func (a *acceptor) warnings() []string {
	warnings := []string{}
	for _, unused := range a.ledger.Unused(a.asked) {
		if !slices.Contains(acceptance.OnlyTest, unused.Code) {
			warnings = append(warnings, fmt.Sprintf("%s: the accept of %s at %s is unused", unused.Position, unused.Code, unused.Path))
		}
	}
	return warnings
}
