package convert

import (
	"bytes"
	"errors"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/crdshift/crdshift/internal/convert/template"
	"github.com/crdshift/crdshift/internal/convert/yamledit"
	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

var (
	templateAction = regexp.MustCompile(`\{\{|\{%`)
	// helmAction tells a chart's braces from those that an object holds for its own use, as an alert's text does.
	helmAction  = regexp.MustCompile(`\{\{[^}]*\.(Values|Release|Chart|Capabilities)\b`)
	controlLine = regexp.MustCompile(`(?m)^\s*(\{\{|\{%)`)
)

// isTemplateFault reports whether text that does not parse has an action to blame.
func isTemplateFault(part input.Part, err error) bool {
	placed, ok := errors.AsType[*input.Error](err)
	lines := bytes.Split(part.Text, []byte("\n"))
	return controlLine.Match(part.Text) ||
		ok && placed.Line-part.Line < len(lines) && templateAction.Match(lines[placed.Line-part.Line])
}

// template returns the new text of a document that has actions, or nil if it stays.
//
// The steps run on each variant of the document, which is one choice of its branches. The text is edited
// until each variant reads as its result. If no text does that for all of them, the document is listed.
func (j *job) template(part input.Part) []byte {
	if !j.mayConcern(part.Text) {
		return nil
	}
	t := template.Parse(string(part.Text), part.Line)
	j.listVersionsInActions(t)
	if j.listComputedTypes(t) {
		return nil
	}
	outcomes, isYAML := j.convertVariants(t)
	if !isYAML {
		return j.relabel(t, part)
	}
	isUnfinished := slices.ContainsFunc(outcomes, func(o variantOutcome) bool { return o.trial.unfinished || o.trial.Has(Failed) })
	first := slices.IndexFunc(outcomes, func(o variantOutcome) bool { return o.change != nil })
	if isUnfinished || first < 0 {
		j.unfinished = j.unfinished || isUnfinished
		j.takeNotes(t, outcomes, false)
		return nil
	}
	edited := editVariants(t, outcomes)
	if edited == nil {
		j.takeNotes(t, outcomes, false)
		j.listTemplate(outcomes[first].line(), input.Text(outcomes[first].root, "kind"), "the steps would take a field into or out of an if, with or range, or away from the indentation that an action gives it")
		return nil
	}
	j.takeNotes(t, outcomes, true)
	j.retyped = outcomes[first].trial.retyped
	j.changesSecret = j.changesSecret || slices.ContainsFunc(outcomes, func(o variantOutcome) bool { return o.trial.changesSecret })
	return []byte(edited.Text())
}

// variantOutcome is what the steps make of one variant.
type variantOutcome struct {
	variant template.Variant
	masked  template.Masked
	// root is nil for a variant that prints nothing, and change for one that stays.
	root   *yaml.Node
	change *yamledit.Change
	trial  *job
}

// line returns that of the variant's apiVersion.
func (o variantOutcome) line() int {
	if n := input.Lookup(o.root, "apiVersion"); n != nil {
		return o.masked.Line(n.Line)
	}
	return o.masked.Line(o.root.Line)
}

// convertVariants leaves out a variant that is not YAML: two conditions may exclude each other.
func (j *job) convertVariants(t *template.Template) (outcomes []variantOutcome, isYAML bool) {
	var parsed []template.Variant
	hasBranches := controlLine.MatchString(t.Text())
	for _, v := range t.Variants() {
		o := variantOutcome{variant: v, masked: t.Mask(v)}
		var err error
		if o.root, _, err = parseMasked(o.masked); err != nil {
			continue
		}
		o.trial = &job{Converter: j.Converter, File: File{Name: j.Name, Before: j.Before}, role: j.role, masked: &o.masked, hasBranches: hasBranches}
		if o.root != nil {
			o.change = o.trial.node(o.root)
		}
		parsed, outcomes = append(parsed, v), append(outcomes, o)
	}
	return outcomes, t.Covers(parsed)
}

// parseMasked returns the first document, since emitted objects may follow it.
func parseMasked(masked template.Masked) (*yaml.Node, *jsontree.Node, error) {
	parts := input.Split([]byte(masked.Text))
	if len(parts) == 0 {
		return nil, nil, nil
	}
	roots, err := input.NewParser("").Parse(parts[0])
	if err != nil || len(roots) == 0 {
		return nil, nil, err
	}
	if len(roots) > 1 {
		return nil, nil, errors.New("several JSON values")
	}
	value, err := yamledit.Value(roots[0])
	return roots[0], value, err
}

// editVariants returns a template whose variants all have their results, or nil.
func editVariants(original *template.Template, outcomes []variantOutcome) *template.Template {
	t := original
	for _, o := range outcomes {
		if o.change == nil || o.variant.Repeats() || t != original && o.isMetBy(t) {
			continue
		}
		masked := t.Mask(o.variant)
		root, _, err := parseMasked(masked)
		if err != nil || root == nil {
			return nil
		}
		text, err := yamledit.Edit(input.Part{Text: []byte(masked.Text), Line: 1}, []*yaml.Node{root}, []yamledit.Change{*o.change})
		if err != nil {
			return nil
		}
		if t = t.Unmask(masked, string(text)); t == nil {
			return nil
		}
	}
	if slices.ContainsFunc(outcomes, func(o variantOutcome) bool { return !o.isMetBy(t) }) {
		return nil
	}
	return t
}

// isMetBy reports whether the variant of an edited template has the value that it should.
func (o variantOutcome) isMetBy(t *template.Template) bool {
	if o.root == nil || input.Lookup(o.root, "kind") == nil { // it prints no object
		return true
	}
	want, _ := yamledit.Value(o.root) // parseMasked has read it
	if o.change != nil {
		want = o.change.Value
	}
	root, got, err := parseMasked(t.Mask(o.variant))
	if err != nil || got == nil || repeatedKeys(root) > repeatedKeys(o.root) {
		return false
	}
	// A key whose fields are all in branches that are not taken has null for its value.
	isEmpty := func(n *jsontree.Node) bool { return n == nil || n.IsContainer() && n.Len() == 0 }
	return !slices.ContainsFunc(jsontree.Diff(want, got), func(c jsontree.Change) bool {
		return !c.New.Is(jsontree.Null) || !isEmpty(c.Old)
	})
}

func repeatedKeys(n *yaml.Node) (count int) {
	if n.Kind == yaml.MappingNode {
		entries, _ := input.Entries(n) // parseMasked has read them
		count = max(len(n.Content)/2-len(entries), 0)
	}
	for _, child := range n.Content {
		count += repeatedKeys(child)
	}
	return count
}

// takeNotes adds each note of the variants once, in the template's own lines and words.
func (j *job) takeNotes(t *template.Template, outcomes []variantOutcome, isEdited bool) {
	for _, o := range outcomes {
		for _, n := range o.trial.Notes {
			n.Line, n.Object, n.Path, n.Message = o.masked.Line(n.Line), t.Restore(n.Object), t.Restore(n.Path), t.Restore(n.Message)
			isRepeat := slices.ContainsFunc(j.Notes, func(other Note) bool {
				return other.Code == n.Code && other.Line == n.Line && other.Message == n.Message
			})
			if !isRepeat && (isEdited || !n.describesEdit()) {
				j.Notes = append(j.Notes, n)
			}
		}
	}
}

func (j *job) listTemplate(line int, kind, cause string) {
	j.unfinished = true
	j.manual(line, kind, cause+": pipe the rendered template through convert --diff to see what to change")
}
