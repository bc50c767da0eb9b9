package doctor

import (
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/schema/history"
	"github.com/crdshift/crdshift/internal/schema/schemacheck"
)

func (s *scan) checkValid(o *object) {
	var now []string
	if live := s.liveSchemas[o.version]; live != nil {
		now = violations(live, runtime.DeepCopyJSON(o.Object))
	}
	later, judged := s.judgeByComing(o)
	if len(now)+len(later) == 0 || !s.room(InvalidObject) {
		return
	}
	f := Finding{
		Code: InvalidObject, Severity: errorIf(len(now) > 0), Object: o.String(),
		Cause:    "the installed schema rejects it, so writes to it can fail, the operator's too",
		Evidence: now,
		Advice:   "Write a Migration that settles these fields (default, map, cast or remove) and run crdshift migrate. It also repairs an object whose spec and status each block the fix of the other.",
	}
	if len(now) == 0 {
		f.Cause, f.Evidence = "the coming schema will reject it", later
	} else if judged && len(later) == 0 {
		f.Cure, f.Advice = s.migrateCommand(s.kind), ""
	}
	s.add(f)
}

// judgeByComing returns what the coming CRD would hold against o, after any Migrations.
func (s *scan) judgeByComing(o *object) (_ []string, judged bool) {
	if s.kind.coming == nil {
		return nil, false
	}
	version, future := o.version, runtime.DeepCopyJSON(o.Object)
	if migrations := s.Migrations.Kind(s.kind.GroupKind); migrations != nil {
		version = crd.StorageVersion(s.kind.coming)
		migrations, err := history.Of(migrations, s.kind.installed)
		if err != nil {
			s.skip(err, InvalidObject)
			return nil, false
		}
		if future, err = migrated(history.Upgrade{Kind: migrations, Old: s.liveSchemas[o.version], Target: s.comingSchemas[version]}, o, version); err != nil {
			return []string{err.Error()}, true
		}
	}
	coming := s.comingSchemas[version]
	if coming == nil {
		s.skip(fmt.Errorf("the coming CRD %s has no version %s to judge the objects by: pass its Migrations with -m", s.kind.name, version), InvalidObject)
		return nil, false
	}
	return violations(coming, future), true
}

func migrated(upgrade history.Upgrade, o *object, version string) (out map[string]any, _ error) {
	tree, err := jsontree.FromAny(o.Object)
	if err != nil {
		return nil, err
	}
	migrations, _ := upgrade.For(tree, version, engine.Options{})
	result, err := migrations.Migrate(tree.Bytes(), version, engine.Options{})
	if err != nil {
		return nil, err
	}
	err = utiljson.Unmarshal(result.Object, &out)
	return out, err
}

// violations prunes and defaults object in place.
func violations(schema *crd.Schema, object map[string]any) []string {
	var lines []string
	for _, err := range schemacheck.Judge(schema, object, schemacheck.Update).Errors {
		lines = append(lines, err.Error())
	}
	return lines
}
