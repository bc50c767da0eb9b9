package crd

import (
	"regexp"
	"strings"

	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/crdshift/crdshift/internal/object/objpath"
)

var subscript = regexp.MustCompile(`^\[[^\]]*\]`)

// FieldOf returns the path in the schema that a validation error is about, as far as that can be told. It has [*] for elements and for the keys of maps.
func (s *Schema) FieldOf(err *field.Error) objpath.Path {
	path, _ := follow(s.structural, "."+err.Field)
	return path
}

// follow also returns how much of the text is left. The libraries do not quote a key, which may hold dots.
func follow(node *structuralschema.Structural, text string) (best objpath.Path, left int) {
	left = len(text)
	try := func(segment objpath.Segment, rest string) {
		if inner := Child(node, segment); inner != nil {
			if below, unread := follow(inner, rest); unread < left {
				best, left = objpath.Path{segment}.Join(below...), unread
			}
		}
	}
	every := objpath.Segment{Kind: objpath.Every}
	if index := subscript.FindString(text); index != "" {
		try(every, text[len(index):])
	}
	for end := 2; end <= len(text) && text[0] == '.'; end++ {
		if end < len(text) && !strings.ContainsRune(".[", rune(text[end])) {
			continue
		}
		if _, isDeclared := node.Properties[text[1:end]]; isDeclared {
			try(objpath.Key(text[1:end]), text[end:])
		} else if node.AdditionalProperties != nil {
			try(every, text[end:])
		}
	}
	return best, left
}
