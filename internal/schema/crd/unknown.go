package crd

import (
	"errors"
	"fmt"
	"strings"

	"sigs.k8s.io/json"

	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// refuseUnknown returns an error that gives the line of each unknown field of a CRD.
func refuseUnknown(doc input.Document, unknown []error) error {
	if len(unknown) == 0 {
		return nil
	}
	data, err := doc.JSON()
	if err != nil {
		return err
	}
	tree, err := jsontree.Parse(data)
	if err != nil {
		return err
	}
	var all []error
	lines := doc.Lines()
	for _, err := range unknown {
		line := doc.Line
		if field, ok := errors.AsType[json.FieldError](err); ok {
			line = lines.Of(pathNamed(tree, field.FieldPath()))
		}
		all = append(all, fmt.Errorf("%s:%d: the CRD has an %w: correct it, or take it out", doc.File, line, err))
	}
	return errors.Join(all...)
}

// pathNamed returns the deepest path in a tree with which a decoder's field path starts.
func pathNamed(tree *jsontree.Node, field string) (found objpath.Path) {
	tree.Walk(func(path objpath.Path, _ *jsontree.Node) bool {
		text := path.String()
		leads := len(path) == 0 || field == text || strings.HasPrefix(field, text+".") || strings.HasPrefix(field, text+"[")
		if leads {
			found = path.Join()
		}
		return leads
	})
	return found
}
