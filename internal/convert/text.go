package convert

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"

	"go.yaml.in/yaml/v3"

	"github.com/crdshift/crdshift/internal/convert/template"
	"github.com/crdshift/crdshift/internal/convert/yamledit"
	"github.com/crdshift/crdshift/internal/files/input"
)

// Role is what a file's surroundings say about it.
type Role struct {
	// Dir is where the paths in a kustomization lead from. It is empty for standard input.
	Dir string
	// Patch is true if a kustomization applies it as a patch.
	Patch bool
	// Template is true if it is in a chart's templates, or named as a template.
	Template bool
	// Patched holds the first lines of the objects that a kustomization patches.
	Patched map[int]bool
	// Entries holds the first lines of the patches and replacements in it that select local objects.
	Entries map[int]bool
}

// job is the conversion of one file.
type job struct {
	*Converter
	File
	role Role
	// written holds the objects in the file, once that has been asked, and emitted those that join them.
	written map[string]bool
	emitted map[string]bool

	// The rest is about the document at hand.

	// masked is set while it is a variant of a template. hasBranches is true if that has lines of only actions.
	masked      *template.Masked
	hasBranches bool
	// hasYTT is true if it has annotations for ytt.
	hasYTT bool
	// seal says why it must not be edited, or is empty.
	seal string
	// retyped holds its objects that got another apiVersion or kind.
	retyped []retyping
	// rewritten holds the new text of its inline patches and of the versions in its selectors.
	rewritten map[*yaml.Node]string
}

var ignoreComment = regexp.MustCompile(`(?m)^\s*(#|//|\{\{-? */\*) *crdshift: *ignore\b`)

// Text converts the documents in UTF-8 text.
func (c *Converter) Text(name string, text []byte, role Role) File {
	j := &job{Converter: c, File: File{Name: name, Before: text}, role: role}
	parser := input.NewParser(name)
	after, at := make([]byte, 0, len(text)), 0
	for _, part := range input.Split(text) {
		above, edited := text[at:part.Offset], j.part(parser, part)
		if edited == nil {
			edited = part.Text
		} else { // the schema comment is often above the document's ---
			above = j.followSchemaComments(above, part.Line-bytes.Count(above, []byte("\n")))
			edited = j.followSchemaComments(edited, part.Line)
		}
		after, at = append(append(after, above...), edited...), part.Offset+len(part.Text)
	}
	j.After = append(after, text[at:]...)
	j.Changed = !bytes.Equal(j.After, text)
	j.settle()
	return j.File
}

// part returns the new text of a part, or nil if it stays.
func (j *job) part(parser *input.Parser, part input.Part) []byte {
	if ignoreComment.Match(part.Text) {
		return nil
	}
	if err := input.CheckObjectSizes(j.Name, part); err != nil {
		if j.mayConcern(part.Text) { // other large files, such as a lock file, pass through
			j.fail(Unreadable, part.Line, err)
		}
		return nil
	}
	j.retyped, j.seal, j.hasYTT = nil, "", hasYTT(part.Text)
	isTemplate := j.role.Template && templateAction.Match(part.Text) || helmAction.Match(part.Text)
	if isTemplate && !encryptedValue.Match(part.Text) {
		return j.template(part)
	}
	if edited, isDone := j.inBatches(parser, part); isDone {
		return edited
	}
	return j.atOnce(parser, part)
}

// atOnce converts a part that is parsed whole. If that fails, it is a template or broken.
func (j *job) atOnce(parser *input.Parser, part input.Part) []byte {
	roots, err := parser.Parse(part)
	for _, root := range roots {
		err = cmp.Or(err, j.checkRendered(part, root))
	}
	switch {
	case err == nil:
	case j.role.Template || templateAction.Match(part.Text) && isTemplateFault(part, err):
		return j.template(part)
	default:
		j.fail(Unreadable, part.Line, err)
		return nil
	}
	edited, err := j.edit(part, roots)
	if err != nil {
		j.fail(Failed, roots[0].Line, fmt.Errorf("%w: change this document by hand, or lay it out more plainly", err))
	}
	return edited
}

// checkRendered finds a template that parses: {{ x }} is a mapping, with a mapping for a key.
func (j *job) checkRendered(part input.Part, root *yaml.Node) error {
	if !j.role.Template && !templateAction.Match(part.Text) {
		return nil
	}
	_, err := input.NodeJSON(root)
	return err
}

// edit returns the new text of a part with these roots, or nil if it stays.
func (j *job) edit(part input.Part, roots []*yaml.Node) (_ []byte, err error) {
	changes, changed := make([]yamledit.Change, len(roots)), false
	for i, root := range roots {
		if change := j.node(root); change != nil {
			changes[i], changed = *change, true
		}
	}
	if !changed {
		return nil, nil
	}
	for i := range changes {
		if changes[i].Value == nil {
			if changes[i].Value, err = yamledit.Value(roots[i]); err != nil {
				return nil, err
			}
		}
		if len(changes[i].Append) > 0 && input.IsJSON(part.Text) {
			changes[i] = asList(changes[i])
		}
	}
	return yamledit.Edit(part, roots, changes)
}

// node converts an object or a List, and returns nil if it stays.
func (j *job) node(n *yaml.Node) *yamledit.Change {
	outer := j.seal // that of a List holds for its items
	j.seal = cmp.Or(outer, sealOf(n))
	defer func() { j.seal = outer }()
	if items := input.ListItems(n); items != nil {
		return j.list(n, items)
	}
	apiVersion, kind := input.Text(n, "apiVersion"), input.Text(n, "kind")
	gvk := typeOf(apiVersion, kind)
	switch {
	case j.masked != nil && template.HasToken(apiVersion+kind): // listComputedTypes has judged it
	case j.seal != "" && encryptedValue.MatchString(apiVersion+kind):
		j.encryptedType(n)
	case j.knows(gvk):
		// Steps may convert what an object holds. With none, it is a document like any other.
		if spec := input.Lookup(n, "spec"); spec != nil && len(j.steps[gvk]) == 0 {
			j.mentions(spec)
		}
		if owners := input.Lookup(n, "metadata", "ownerReferences"); owners != nil {
			j.mentions(owners)
		}
		return j.object(n, gvk)
	default:
		j.checkSpelling(gvk, n.Line)
	}
	change := j.rewriteEntries(n)
	j.mentions(n)
	return change
}
