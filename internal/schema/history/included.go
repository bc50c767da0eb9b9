// Package history tells where a CRD stands in the history of its kind, which is the kind's
// Migrations in the order read. Every command asks here, so that they all agree.
package history

import (
	"fmt"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/migrate/marks"
)

type definition = apiextensionsv1.CustomResourceDefinition

// Contradiction says that a CRD has been through other Migrations than the given ones.
type Contradiction struct{ Cause, Cure string }

func (c *Contradiction) Error() string { return c.Cause + ": " + c.Cure }

// Of returns the kind as it is for the objects of a CRD, going by the CRD's annotations. Both may be nil.
func Of(kind *engine.Kind, c *definition) (*engine.Kind, error) {
	if c == nil || kind == nil {
		return kind, nil
	}
	run, err := marks.ReadRun(c.Annotations)
	if err != nil {
		return nil, fmt.Errorf("CRD %s: %w", c.Name, err)
	}
	age, contradiction := Included(kind, c, run)
	if contradiction != nil {
		return nil, fmt.Errorf("CRD %s: %w", c.Name, contradiction)
	}
	return kind.Including(age), nil
}

// Included returns the age up to which a CRD includes its kind's Migrations. last, which may be
// nil, is the mark of the last run on it. Where the CRD's schemas belie either, they count.
func Included(kind *engine.Kind, c *definition, last *marks.Run) (int, *Contradiction) {
	if kind == nil {
		return 0, nil
	}
	past := PastOf(kind, last)
	if contradiction := compare(kind, past.Migrations); contradiction != nil {
		return 0, contradiction
	}
	named, contradiction := ageNamed(kind, c.Annotations[marks.IncludesAnnotation], past.Migrations)
	if contradiction != nil {
		return 0, contradiction
	}
	age := max(named, Recorded(kind, past))
	if earlier := Returned(c, past); earlier != nil {
		age = ageAfter(kind, past.Migrations[:min(earlier.Includes, len(past.Migrations))])
	}
	if age == 0 {
		return 0, nil
	}
	return min(age, AgeAllowed(kind, c)), nil
}

// Recorded returns the age that finished runs have brought a CRD's objects to. kind may be nil.
func Recorded(kind *engine.Kind, past marks.Past) int {
	if kind == nil {
		return 0
	}
	return ageAfter(kind, past.Migrations)
}

// Belies reports whether a CRD's schemas are from before a Migration that its objects have been through.
func Belies(kind *engine.Kind, c *definition, past marks.Past) bool {
	recorded := Recorded(kind, past)
	return recorded > 0 && AgeAllowed(kind, c) < recorded
}

// AgeAllowed returns the greatest age that a CRD's schemas can have.
func AgeAllowed(kind *engine.Kind, c *definition) int {
	age := len(kind.Migrations)
	for version, has := range Fields(c) {
		age = min(age, kind.AgeAllowedBy(version, has))
	}
	return age
}

// AgeShown returns the least age that they can have.
func AgeShown(kind *engine.Kind, c *definition) (age int) {
	for version, has := range Fields(c) {
		age = max(age, kind.AgeShownBy(version, has))
	}
	return min(age, AgeAllowed(kind, c))
}

// PastOf returns what a mark, which may be nil, says of the finished runs. Of one that the first
// release wrote, it tells the Migrations if the given ones begin with those.
func PastOf(kind *engine.Kind, last *marks.Run) marks.Past {
	switch {
	case last != nil && last.Past != nil:
		return *last.Past
	case last == nil || kind == nil || last.State != marks.Finished:
		return marks.Past{}
	}
	return marks.Past{Migrations: identify(kind.Migrations[:kind.AgeInSet(last.Migrations)])}
}

// ageNamed returns the age that IncludesAnnotation stands for.
func ageNamed(kind *engine.Kind, name string, past []marks.Migration) (int, *Contradiction) {
	// A run has recorded more of it than its name, which a later Migration may have taken.
	if name == "" || slices.ContainsFunc(past, func(done marks.Migration) bool { return done.Name == name }) {
		return 0, nil
	}
	if m := kind.Named(name); m != nil {
		return m.Age(), nil
	}
	return 0, &Contradiction{
		Cause: fmt.Sprintf("its annotation %s names the Migration %q, which is not among the given ones", marks.IncludesAnnotation, name),
		Cure:  "give the whole folder of Migrations, of a release that is no older than the CRD",
	}
}

// ageAfter returns the age of the last Migration that is in the past as it reads now.
func ageAfter(kind *engine.Kind, past []marks.Migration) (age int) {
	for i, m := range match(kind, past) {
		if m != nil && m.Digest == past[i].Digest {
			age = max(age, m.Age())
		}
	}
	return age
}

// match returns for each past Migration the given one that it is, edited or renamed, or nil.
func match(kind *engine.Kind, past []marks.Migration) []*engine.Migration {
	matches := make([]*engine.Migration, len(past))
	sameName := func(done marks.Migration, m *engine.Migration) bool { return done.Name == m.Label() }
	sameSteps := func(done marks.Migration, m *engine.Migration) bool { return done.Digest == m.Digest }
	for i, done := range past {
		matches[i] = find(kind, func(m *engine.Migration) bool { return sameName(done, m) })
	}
	for i, done := range past {
		// A later Migration may well repeat the steps of one whose file is gone. A renamed one is followed by one that is known.
		isFollowed := slices.ContainsFunc(matches[i+1:], func(m *engine.Migration) bool { return m != nil })
		if matches[i] == nil && (isFollowed || i == len(past)-1) {
			matches[i] = find(kind, func(m *engine.Migration) bool {
				return sameSteps(done, m) && !slices.Contains(matches, m) && isInOrder(matches, i, m)
			})
		}
	}
	return matches
}

// isInOrder reports whether m, as the match at an index, comes after the earlier matches and before the later ones.
func isInOrder(matches []*engine.Migration, index int, m *engine.Migration) bool {
	for i, other := range matches {
		if other != nil && (i < index) != (other.Age() < m.Age()) {
			return false
		}
	}
	return true
}

func find(kind *engine.Kind, test func(*engine.Migration) bool) *engine.Migration {
	for _, m := range kind.Migrations {
		if m.Within() && test(m) {
			return m
		}
	}
	return nil
}

// compare finds a given Migration that the past has skipped, or a past one that the given ones stop short of.
func compare(kind *engine.Kind, past []marks.Migration) *Contradiction {
	matches, age := match(kind, past), ageAfter(kind, past)
	if age == 0 {
		return nil // each release brings only its own Migrations
	}
	last := kind.Migrations[age-1]
	if i := slices.Index(matches, last) + 1; i < len(past) && matches[len(past)-1] == nil {
		return &Contradiction{
			Cause: fmt.Sprintf("its objects have been through the Migration %q, which is not among the given ones", past[len(past)-1].Name),
			Cure:  "give the Migrations of that release or a later one; to go back to an earlier release, use `crdshift rollback`",
		}
	}
	known := slices.IndexFunc(kind.Migrations, func(m *engine.Migration) bool { return slices.Contains(matches, m) })
	for _, m := range kind.Migrations[known:age] {
		if m.Within() && !slices.Contains(matches, m) {
			return &Contradiction{
				Cause: fmt.Sprintf("its objects have been through the Migration %q, but not through %q (%s), which is read before it", last.Name, m.Name, m.Position),
				Cure:  "rename that file so that it is read last: a history only grows at its end",
			}
		}
	}
	return nil
}

func identify(migrations []*engine.Migration) (all []marks.Migration) {
	for _, m := range migrations {
		if m.Within() {
			all = append(all, marks.Migration{Name: m.Label(), Digest: m.Digest})
		}
	}
	return all
}
