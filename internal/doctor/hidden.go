package doctor

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/object/lastapplied"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// schemaChanged is the last time that the schemas may have changed, or zero if that is unknown.
func schemaChanged(c *apiextensionsv1.CustomResourceDefinition) (last time.Time) {
	for _, entry := range c.ManagedFields {
		if entry.Time != nil && entry.Time.After(last) && entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:versions"`)) {
			last = entry.Time.Time
		}
	}
	return last
}

// checkHidden looks for traces of fields that reads no longer show. The data
// itself can be seen only by changing the CRD.
func (s *scan) checkHidden(o *object) {
	// The traces outlive the data, which the first write under the new schema destroys.
	if s.live.Generation == 1 || !s.schemaChanged.IsZero() && o.lastWrite(true).After(s.schemaChanged) {
		return
	}
	var evidence []string
	for _, entry := range o.managed {
		if schema := s.liveSchemas[versionOf(entry.APIVersion)]; schema != nil && entry.FieldsV1 != nil {
			for _, path := range unknownOwned(schema, entry.FieldsV1.GetRawBytes()) {
				evidence = append(evidence, fmt.Sprintf("%s was written by %s, and the schema has no such field", path, entry.Manager))
			}
		}
	}
	var applied unstructured.Unstructured
	// The annotation also holds what was pruned from the start, so it counts only where nothing better does.
	if len(o.managed) == 0 && applied.UnmarshalJSON([]byte(o.GetAnnotations()[lastapplied.Key])) == nil {
		if schema := s.liveSchemas[versionOf(applied.GetAPIVersion())]; schema != nil {
			for _, path := range schema.Prune(applied.Object) {
				evidence = append(evidence, path+" is in the last applied configuration, and the schema has no such field")
			}
		}
	}
	if len(evidence) == 0 || !s.room(HiddenData) {
		return
	}
	f := Finding{
		Code: HiddenData, Severity: Warning, Object: o.String(),
		Cause:    "it seems to hold fields that the schema hides, and the next write to it will destroy them",
		Evidence: evidence,
		Advice:   "Stop whatever writes to it. crdshift migrate brings hidden fields back, with a Migration that moves or removes them; so does the earlier CRD.",
	}
	if s.kind.coming != nil && s.Migrations.Kind(s.kind.GroupKind) != nil {
		f.Cure = s.migrateCommand(s.kind)
	}
	s.add(f)
}

// unknownOwned returns the topmost paths of a managedFields entry that schema prunes.
func unknownOwned(schema *crd.Schema, fields []byte) []string {
	var owned fieldpath.Set
	if owned.FromJSON(bytes.NewReader(fields)) != nil {
		return nil
	}
	var unknown []string
	owned.Iterate(func(field fieldpath.Path) {
		path := make(objpath.Path, len(field))
		for i, element := range field {
			if path[i] = (objpath.Segment{Kind: objpath.Every}); element.FieldName != nil {
				path[i] = objpath.Key(*element.FieldName)
			}
		}
		kept := schema.Keeps
		if kept(path) || strings.HasPrefix(path[0].Name, marks.OldWriteField) {
			return
		}
		for len(path) > 1 && !kept(path[:len(path)-1]) {
			path = path[:len(path)-1]
		}
		unknown = append(unknown, path.String())
	})
	slices.Sort(unknown)
	return slices.Compact(unknown)
}

func versionOf(apiVersion string) string { return apiVersion[strings.LastIndex(apiVersion, "/")+1:] }
