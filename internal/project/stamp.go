package project

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/crdshift/crdshift/api/v1alpha1"
	"github.com/crdshift/crdshift/internal/convert/yamledit"
	"github.com/crdshift/crdshift/internal/diff/acceptance"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/files/release"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/project/finding"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/schema/history"
)

// stamp is what a CRD has to say of its Migrations. A field is empty where the CRD is right already.
type stamp struct {
	crd string
	// includes is the value of the annotation.
	includes string
	// isOrphaned is true if the CRD has the annotation, and its kind has no Migration to name.
	isOrphaned bool
	// oldAddress is the path or the URL of its conversion webhook, and address what that has to become.
	oldAddress, address string
}

func (s stamp) String() string {
	var lacks []string
	if s.includes != "" {
		lacks = append(lacks, fmt.Sprintf("the annotation `%s: %s`", marks.IncludesAnnotation, s.includes))
	}
	if s.isOrphaned {
		lacks = append(lacks, "to lose the annotation "+marks.IncludesAnnotation)
	}
	if s.address != "" {
		lacks = append(lacks, fmt.Sprintf("its conversion webhook at `%s`", s.address))
	}
	return fmt.Sprintf("the CRD %s needs %s", s.crd, strings.Join(lacks, ", and "))
}

// missingStamps returns those that the CRDs lack, and a finding for each webhook of which it is unknown whose code it runs.
func (w *Workspace) missingStamps() (stamps []stamp, questions []finding.Finding) {
	for _, c := range w.crds {
		kind := w.migrations.Kind(crd.GroupKind(c))
		// An XRD has one annotation and one webhook for two kinds.
		if crd.IsFromXRD(c) {
			continue
		}
		s := stamp{crd: c.Name}
		if c.Annotations[marks.IncludesAnnotation] != kind.LastName() {
			s.includes, s.isOrphaned = kind.LastName(), kind.LastName() == ""
		}
		address, named := acceptance.WebhookPath(c)
		last := nameForWebhook(kind)
		switch {
		case history.Webhook(c) == nil || last == "" || named == last || named == "" && w.Conversion == v1alpha1.ConversionByOwnCode:
		case named == "" && w.Conversion == "" && w.Webhook == nil:
			questions = append(questions, finding.Finding{
				Severity: finding.Error, Code: "WhoseWebhook", File: v1alpha1.ProjectFile,
				Message: "the CRD " + c.Name + " has a conversion webhook, and only crdshift's answers at a path that names a Migration\n" +
					"fix: add the line `conversion: crdshift` if it runs crdshift serve or the library's handler, and else `conversion: own`",
			})
		default:
			base, _, _ := strings.Cut(address, marks.IncludesPath)
			s.oldAddress, s.address = address, cmp.Or(strings.TrimSuffix(base, "/"), "/convert")+marks.IncludesPath+last
		}
		if s != (stamp{crd: c.Name}) {
			stamps = append(stamps, s)
		}
	}
	return stamps, questions
}

// nameForWebhook returns that of a kind's last Migration, or "" if none crosses versions. kind may be nil.
func nameForWebhook(kind *engine.Kind) string {
	if kind == nil || !slices.ContainsFunc(kind.Migrations, func(m *engine.Migration) bool { return !m.Within() }) {
		return ""
	}
	return kind.Migrations[len(kind.Migrations)-1].Name
}

// stamp edits the files that the CRDs are made from. It then reads the CRDs again, since a patch or a template has the last word.
func (w *Workspace) stamp(o *Outcome) error {
	stamps, questions := w.missingStamps()
	if o.Findings = append(o.Findings, questions...); len(stamps) == 0 {
		return nil
	}
	sources, err := release.Sources(w.CRDs)
	if err != nil {
		return err
	}
	for _, source := range sources {
		edit := stampYAML
		if source.IsTemplate() {
			edit = stampTemplate
		}
		text, err := edit(source, stamps)
		if err == nil && !bytes.Equal(text, source.Text) {
			err = rewrite(source.Name, text)
			o.did("stamped %s", source.Name)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", source.Name, err)
		}
	}
	if err := w.readCRDs(); err != nil {
		return err
	}
	stamps, _ = w.missingStamps()
	for _, s := range stamps {
		file, line := w.locator.Find(s.crd, "", nil)
		o.Findings = append(o.Findings, finding.Finding{
			Severity: finding.Error, Code: "Unstamped", File: file, Line: line,
			Message: s.String() + ", and generate has found no safe place for that\nfix: write it by hand",
		})
	}
	return nil
}

// rewrite keeps a file's encoding.
func rewrite(name string, text []byte) error {
	data, err := os.ReadFile(name)
	if err != nil {
		return err
	}
	_, encoding, err := input.Decode(name, data)
	if err == nil {
		data, err = encoding.Encode(text)
	}
	if err != nil {
		return err
	}
	return replace(name, data)
}

// stampYAML keeps every byte that the stamps do not concern.
func stampYAML(source release.Source, stamps []stamp) ([]byte, error) {
	text := source.Text
	for _, part := range slices.Backward(input.Split(source.Text)) {
		if !slices.ContainsFunc(stamps, func(s stamp) bool { return bytes.Contains(part.Text, []byte(s.crd)) }) {
			continue
		}
		roots, err := input.NewParser(source.Name).Parse(part)
		if err != nil {
			return nil, err
		}
		changes, isChanged := make([]yamledit.Change, len(roots)), false
		for i, root := range roots {
			if changes[i].Value, err = yamledit.Value(root); err != nil {
				return nil, err
			}
			isChanged = stampObject(changes[i].Value, stamps) || isChanged
		}
		if !isChanged {
			continue
		}
		edited, err := yamledit.Edit(part, roots, changes)
		if err != nil {
			return nil, err
		}
		text = slices.Concat(text[:part.Offset], edited, text[part.Offset+len(part.Text):])
	}
	return text, nil
}

// stampObject takes a CRD, a kustomize patch of one, or a List. It reports whether it has changed anything.
func stampObject(object *jsontree.Node, stamps []stamp) (isChanged bool) {
	for _, item := range object.Get("items").Members() {
		isChanged = stampObject(item.Value, stamps) || isChanged
	}
	i := slices.IndexFunc(stamps, func(s stamp) bool { return s.crd == object.Get("metadata", "name").Text() })
	if i < 0 || object.Get("kind").Text() != "CustomResourceDefinition" {
		return isChanged
	}
	s, metadata := stamps[i], object.Get("metadata")
	isWhole := object.Get("spec", "names") != nil
	if s.includes != "" && (isWhole || metadata.Get("annotations", marks.IncludesAnnotation) != nil) {
		if !metadata.Get("annotations").Is(jsontree.Object) {
			metadata.Set("annotations", jsontree.NewObject())
		}
		metadata.Get("annotations").Set(marks.IncludesAnnotation, jsontree.NewString(s.includes))
		isChanged = true
	}
	if s.isOrphaned && metadata.Get("annotations").Delete(marks.IncludesAnnotation) != nil {
		if isChanged = true; metadata.Get("annotations").Len() == 0 {
			metadata.Delete("annotations")
		}
	}
	switch client := object.Get("spec", "conversion", "webhook", "clientConfig"); {
	case s.address == "":
	case client.Get("service").Is(jsontree.Object):
		client.Get("service").Set("path", jsontree.NewString(s.address))
		return true
	case client.Get("url") != nil:
		client.Set("url", jsontree.NewString(s.address))
		return true
	}
	return isChanged
}
