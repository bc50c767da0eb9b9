// Package acceptance applies what a Migration's author says to diff and test: which findings are accepted,
// and what schema a free-form subtree has.
package acceptance

import (
	"slices"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// Stricter is the code that accepts all validation which a version adds to a field that keeps its type. It
// leaves out a new required field, and an enum's value that has gone: each of those is a decision of its own.
const Stricter = "Stricter"

// Finding is one of diff or of test, as an acceptance sees it.
type Finding struct {
	// Codes are its own, and those that the other command has for the same thing.
	Codes []string
	// Paths are its field's in both versions. With none, only an acceptance with no path holds.
	Paths []objpath.Path
}

// Ledger holds the acceptances that have been used, by position and path.
type Ledger map[string]bool

func keyOf(a engine.Acceptance) string {
	return a.Position.String() + " " + a.Code + " " + a.Path.String()
}

// Accepts reports whether one of the Migrations accepts a finding.
func (l Ledger) Accepts(migrations []*engine.Migration, f Finding) (isAccepted bool) {
	for _, m := range migrations {
		for _, a := range m.Accept {
			isBelow := len(a.Path) == 0 || slices.ContainsFunc(f.Paths, func(p objpath.Path) bool { return p.Under(a.Path) })
			if isBelow && slices.Contains(f.Codes, a.Code) {
				l[keyOf(a)], isAccepted = true, true
			}
		}
	}
	return isAccepted
}

// Unused returns the acceptances of the Migrations that no finding has needed.
func (l Ledger) Unused(migrations []*engine.Migration) (unused []engine.Acceptance) {
	for _, m := range migrations {
		unused = append(unused, slices.DeleteFunc(slices.Clone(m.Accept), func(a engine.Acceptance) bool { return l[keyOf(a)] })...)
	}
	return unused
}

// MigrationsOf returns those of some hops.
func MigrationsOf(hops []engine.Hop) (migrations []*engine.Migration) {
	for _, h := range hops {
		migrations = append(migrations, h.Migration)
	}
	return migrations
}

// OnlyDiff are the codes of diff for which test has no finding, and OnlyTest is the other way round.
var (
	OnlyDiff = []string{
		"CRDRemoved", "CRDMoved", "ScopeChanged", "NamesChanged", "NoWebhook", "VersionRemoved", "VersionUnserved", "StorageChanged", "SubresourceChanged",
		"SelectableFieldsChanged", "DefaultAdded", "DefaultChanged", "DefaultRemoved", "NullableChanged", "MapTypeChanged", "EmbeddedResourceChanged", "Unknown",
		"DanglingPath",
	}
	OnlyTest = []string{
		"Invalid", "Pruned", "EnumValue", "Smaller", "Undeclared", "RoundTrip", "StepFailed", "InvalidEmit", "NoSpec", "WebhookSkipsRequire", "UncheckedText",
		"FewObjects", "Differs", "Handover", "WebhookRefuses", "NotCompared", "NoWayBack", "Unexercised",
	}
)
