package convert

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	validation "k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/schema/schemacheck"
)

const unknownField = "the new CRD has no such field, and the API server would drop it: correct it, or add a step that moves or removes it"

// variable matches one that Flux or envsubst fills in.
var variable = regexp.MustCompile(`\$\{\w+[^}]*\}`)

// validate notes what the API server would refuse or prune of a result, if its CRD was given.
func (o *object) validate(value *jsontree.Node) {
	gvk := typeOf(value.Get("apiVersion").Text(), value.Get("kind").Text())
	definition := crd.Find(o.CRDs, gvk.GroupKind())
	if definition == nil {
		return
	}
	problem := func(field, message string) {
		o.Notes = append(o.Notes, Note{Code: Failed, Line: o.lines.Of(fieldPath(field)), Object: engine.Describe(value), Path: field, Message: message})
	}
	version := crd.Version(definition, gvk.Version)
	if version != nil && !version.Served {
		problem("apiVersion", "the new CRD does not serve "+gvk.Version+": choose another version with --to")
		return
	}
	if version == nil {
		problem("apiVersion", "the new CRD has no version "+gvk.Version+": add a Migration, or choose another with --to")
		return
	}
	s, fields := o.schemas.Get(gvk), value.Map()
	if version.Subresources != nil && version.Subresources.Status != nil {
		delete(fields, "status") // as the API server does with a manifest's
	}
	verdict := schemacheck.Judge(s, fields, schemacheck.Create)
	for _, field := range verdict.Unknown {
		problem(field, unknownField)
	}
	var unknown []string
	for _, path := range findStrings(value, variable) {
		unknown = append(unknown, path.String())
	}
	for _, err := range verdict.Errors {
		// With variables to fill in, an error of no field says only that the CEL rules were not asked.
		if !slices.Contains(unknown, err.Field) && (len(unknown) == 0 || err.Field != "<nil>") {
			problem(err.Field, "not valid under the new CRD: "+err.ErrorBody())
			if err.Type == validation.ErrorTypeRequired {
				o.missingFields = append(o.missingFields, err.Field)
			}
		}
	}
}

var fieldSegment = regexp.MustCompile(`\[([^]]*)\]|[^.[]+`)

// fieldPath reads a path as the API server's errors print it, well enough to find its line.
func fieldPath(field string) (path objpath.Path) {
	for _, match := range fieldSegment.FindAllStringSubmatch(field, -1) {
		if index, err := strconv.Atoi(match[1]); err == nil && index >= 0 {
			path = append(path, objpath.At(index))
		} else {
			path = append(path, objpath.Key(strings.Trim(match[0], `[]"`)))
		}
	}
	return path
}
