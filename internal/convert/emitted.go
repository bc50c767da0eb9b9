package convert

import (
	"strings"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// appended returns the emitted objects that the file does not have yet.
func (o *object) appended(result *engine.Result) []*jsontree.Node {
	var objects []*jsontree.Node
	for _, data := range result.Emitted {
		value, err := jsontree.Parse(data)
		if err != nil {
			o.failed(Failed, err)
			continue
		}
		id := identity(value.Get("apiVersion").Text(), value.Get("kind").Text(), value.Get("metadata", "namespace").Text(), value.Get("metadata", "name").Text())
		if o.claim(id) {
			objects = append(objects, value)
			o.note(Emitted, nil, "%s", engine.Describe(value))
			o.validate(value)
		} else if result.Changed {
			o.note(Skipped, nil, "%s is in the file already, and is kept in place of the emitted one", engine.Describe(value))
		}
	}
	return objects
}

// claim reports whether an object is new to the file, and from then on counts it as there.
func (j *job) claim(id string) bool {
	if j.written == nil {
		j.written = identities(j.Before)
	}
	if j.written[id] || j.emitted[id] {
		return false
	}
	if j.emitted == nil {
		j.emitted = map[string]bool{}
	}
	j.emitted[id] = true
	return true
}

// identities returns those of the objects in a text.
func identities(text []byte) map[string]bool {
	found, parser := map[string]bool{}, input.NewParser("")
	for _, part := range input.Split(text) {
		if ignoreComment.Match(part.Text) {
			continue
		}
		// A part that is broken is reported where it is converted.
		ids, _ := input.Collect(parser, part, func(doc input.Document) (string, error) {
			return identity(doc.APIVersion, doc.Kind, input.Text(doc.Node, "metadata", "namespace"), input.Text(doc.Node, "metadata", "name")), nil
		})
		for _, id := range ids {
			found[id] = true
		}
	}
	return found
}

func identity(apiVersion, kind, namespace, name string) string {
	return strings.Join([]string{typeOf(apiVersion, kind).Group, kind, namespace, name}, "/")
}
