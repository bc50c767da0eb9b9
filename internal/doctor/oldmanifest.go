package doctor

import (
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/lastapplied"
	"github.com/crdshift/crdshift/internal/schema/history"
	"github.com/crdshift/crdshift/internal/webhook/expansion"
)

// checkErased finds an object to which an unconverted manifest has been applied since its migration.
func (s *scan) checkErased(o *object) {
	schema := s.liveSchemas[o.version]
	isMigrated := s.live.Annotations[marks.IncludesAnnotation] != "" || s.live.Annotations[marks.RunAnnotation] != ""
	isOnlyHidden := o.lastWrite(true).Before(s.schemaChanged) // checkHidden is for those
	if schema == nil || !isMigrated || isOnlyHidden || o.GetAnnotations()[lastapplied.Key] == "" {
		return
	}
	tree, err := jsontree.FromAny(o.Object)
	if err != nil {
		s.skip(err, OldManifest)
		return
	}
	f := Finding{
		Code: OldManifest, Severity: Error, Object: o.String(),
		Cause:  "an unconverted manifest has been applied to it, and has erased a value",
		Advice: "Run crdshift convert on the manifest, and apply it. crdshift migrate --accept-old-writes keeps the others working meanwhile.",
	}
	if kind := s.Migrations.Kind(s.kind.GroupKind); kind != nil {
		kind, err = history.Of(kind, s.live)
		s.skip(err, OldManifest)
		for _, e := range expansion.Erased(kind, schema, tree) {
			f.Evidence = append(f.Evidence, e.String())
		}
	} else if applied := lastapplied.Manifest(tree); applied.Get("apiVersion").Text() == o.GetAPIVersion() {
		f.Severity, f.Cause = Warning, "a manifest with fields that the schema lacks has been applied to it: if they are old ones, their values are lost"
		f.Advice += " With -m, doctor tells an old field from a misspelt one."
		for _, path := range schema.Prune(applied.Map()) {
			f.Evidence = append(f.Evidence, path+" is in the last applied manifest")
		}
	}
	if len(f.Evidence) > 0 && s.room(OldManifest) {
		s.add(f)
	}
}
