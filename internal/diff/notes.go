package diff

import (
	"fmt"
	"io"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/schema/coverage"
)

// conversion is the steps that a release brings for one pair of versions.
type conversion struct {
	crd, from, to string
	steps         coverage.Steps
	isMove        bool
}

// notes are the lists of one section of the upgrade notes.
type notes struct{ moved, dropped, changed, deprecated, added, tasks []string }

// HasNotes reports whether the release changes anything that the operator's users should hear of.
func (r *Report) HasNotes() bool {
	return slices.ContainsFunc(r.sections(), func(s section) bool { return !reflect.ValueOf(s.notes).IsZero() })
}

type section struct {
	Change // only its CRD and versions are set
	notes
}

// sections returns one for each CRD, version and pair of versions.
func (r *Report) sections() (all []section) {
	of := func(crd, from, to string) *notes {
		i := slices.IndexFunc(all, func(s section) bool { return s.CRD == crd && s.From == from && s.To == to })
		if i < 0 {
			i, all = len(all), append(all, section{Change: Change{CRD: crd, From: from, To: to}})
		}
		return &all[i].notes
	}
	for _, c := range r.conversions {
		for i := range c.steps {
			of(c.crd, c.from, c.to).addStep(c.steps, i)
		}
	}
	for _, c := range r.Changes {
		of(c.CRD, c.From, c.To).addChange(c)
	}
	slices.SortStableFunc(all, func(a, b section) int { return compareSubjects(a.Change, b.Change) })
	return all
}

func (n *notes) addStep(steps coverage.Steps, i int) {
	e := steps[i]
	add := func(list *[]string, format string, args ...any) {
		line := fmt.Sprintf(format, args...)
		if e.Conditional {
			line += ", in some objects"
		}
		if line += "."; !e.Recursive && !slices.Contains(*list, line) {
			*list = append(*list, line)
		}
	}
	path := code(e.Path.String())
	isNegation := e.Action == "negate"
	switch {
	case e.Finalizer != "" && e.Input == engine.Thins:
		add(&n.dropped, "The finalizer %s", code(e.Finalizer))
	case e.Finalizer != "":
		add(&n.changed, "The finalizer %s is renamed", code(e.Finalizer))
	case e.Input == engine.Takes && isNegation:
		add(&n.moved, "%s is now %s, with the opposite value", path, code(e.To.String()))
	case e.Input == engine.Takes:
		add(&n.moved, "%s is now %s", path, code(e.To.String()))
	case e.Input == engine.Copies:
		add(&n.changed, "%s is copied to %s", path, code(e.To.String()))
	case e.Deletes():
		add(&n.dropped, "%s", path)
	case isNegation && (i+1 == len(steps) || steps[i+1].Step() != e.Step()):
		add(&n.changed, "%s has the opposite value", path)
	case e.Output == engine.Translated && !isNegation:
		for _, from := range slices.Sorted(maps.Keys(e.Table)) {
			add(&n.changed, "In %s, %s becomes %s", path, code(from), code(e.Table[from].Text()))
		}
	case e.Output == engine.Cast:
		add(&n.changed, "%s changes from %s to %s", path, e.CastFrom, e.CastTo)
	case e.Output == engine.Reshaped:
		add(&n.changed, "%s %s", path, reshapings[e.Action])
	case e.Output == engine.Filler:
		add(&n.changed, "%s gets a value where it has none", path)
	case e.Output == engine.Computed || e.Output == engine.Opaque:
		add(&n.changed, "%s is computed%s", path, fromOperands(e))
	case e.Input == engine.Thins && len(e.Reads) > 0:
		add(&n.dropped, "Some of what %s holds", path)
	case e.Output == engine.Emitted:
		add(&n.changed, "Further objects are created%s", fromOperands(e))
	case e.Output == engine.Verdict:
		n.tasks = append(n.tasks, "Before the upgrade: "+escaped(e.Text))
	}
}

var reshapings = map[string]string{
	"wrap": "becomes a list", "unwrap": "is no longer a list, and only its first element stays", "mapToList": "changes from a map to a list", "listToMap": "changes from a list to a map",
}

func fromOperands(e engine.Effect) string {
	var paths []string
	for _, path := range e.Operands() {
		if text := code(path.String()); !slices.Contains(paths, text) {
			paths = append(paths, text)
		}
	}
	if len(paths) == 0 {
		return ""
	}
	return " from " + strings.Join(paths, ", ")
}

func (n *notes) addChange(c Change) {
	line := escaped(c.Message)
	if c.Path != "" {
		line = code(c.Path) + ": " + line
	}
	isOpen := c.Status == Breaking || c.Status == Allowed
	switch {
	case c.Code == FieldDeprecated || c.Code == VersionDeprecated:
		n.deprecated = append(n.deprecated, line)
	case c.Code == CRDAdded:
		n.added = append(n.added, "This CRD.")
	case c.Code == VersionAdded:
		n.added = append(n.added, "This version.")
	case c.Code == FieldAdded && !c.isFilled:
		n.added = append(n.added, code(c.Path))
	case c.Status == Safe || c.Status == Notice || c.isGoingBack:
	case c.Code == VersionRemoved || c.Code == VersionUnserved:
		n.tasks = append(n.tasks, fmt.Sprintf("%s is no longer served. Move your manifests and clients to a version that is.", code(c.From)))
	case c.Code == CRDMoved && c.Status == Handled:
		n.moved = append(n.moved, "This kind: "+line+".")
	case c.Code == CRDRemoved:
		n.tasks = append(n.tasks, "The release no longer has this CRD. Deleting it deletes all its objects, so do that last.")
	case c.Code == StorageChanged:
		n.changed = append(n.changed, fmt.Sprintf("Objects are stored as %s.", code(c.To)))
	case c.Code == FieldRemoved && isOpen:
		n.dropped = append(n.dropped, code(c.Path)+".")
	case c.Code == DefaultAdded || c.Code == DefaultChanged || c.Code == DefaultRemoved:
		n.tasks = append(n.tasks, fmt.Sprintf("Set %s in new objects that rely on its old default (%s: %s).", code(c.Path), c.Code, escaped(c.Message)))
	case isOpen && c.Path != "":
		n.tasks = append(n.tasks, fmt.Sprintf("Check your objects against the new schema (%s) at %s", c.Code, line))
	case isOpen || c.stepless || c.Path == "":
		n.changed = append(n.changed, fmt.Sprintf("%s (%s)", line, c.Code))
	}
}

// WriteMarkdown writes upgrade notes for the operator's users. convert is the command that rewrites their manifests.
func (r *Report) WriteMarkdown(w io.Writer, title, convert string) {
	fmt.Fprintf(w, "# %s\n", escaped(title))
	if !r.HasNotes() {
		fmt.Fprint(w, "\nThe CRDs have no change that concerns you.\n")
	}
	sections := r.sections()
	var tasks []string
	for _, s := range sections {
		for _, task := range s.tasks {
			tasks = append(tasks, s.Subject()+": "+task)
		}
	}
	if slices.ContainsFunc(r.conversions, func(c conversion) bool {
		return c.isMove || c.from != c.to || slices.ContainsFunc(c.steps, engine.Effect.Alters)
	}) {
		tasks = append(tasks, "The upgrade converts the objects in your cluster, and not your manifests. Convert those with "+code(convert)+".")
	}
	writeList(w, "## What you have to do", tasks)
	for _, s := range sections {
		if s.tasks = nil; reflect.ValueOf(s.notes).IsZero() {
			continue
		}
		fmt.Fprintf(w, "\n## %s\n", s.Subject())
		writeList(w, "Moved:", s.moved)
		writeList(w, "Dropped:", s.dropped)
		writeList(w, "Changed:", s.changed)
		writeList(w, "Deprecated:", s.deprecated)
		writeList(w, "New:", s.added)
	}
}

func writeList(w io.Writer, heading string, lines []string) {
	if len(lines) > 0 {
		fmt.Fprintf(w, "\n%s\n\n- %s\n", heading, strings.Join(lines, "\n- "))
	}
}

var markup = regexp.MustCompile("[\\\\`*_\\[\\]<>&|~#$]")

// escaped returns text that Markdown shows as it is, on one line.
func escaped(text string) string {
	return markup.ReplaceAllString(strings.Join(strings.Fields(text), " "), `\$0`)
}

// code returns a code span, whatever backticks the text holds.
func code(text string) string {
	fence := "`"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	if text = strings.NewReplacer("\r", " ", "\n", " ").Replace(text); len(fence) > 1 || text == "" {
		text = " " + text + " "
	}
	return fence + text + fence
}
