package test

import (
	"fmt"
	"slices"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/schema/schemacheck"
)

const guardCure = "guard the step with a when that holds only for the old shape"

// checkIdempotent runs the Migrations within the target version again: on the
// result, and on the result as the API server would store it, with defaults.
func (t *trial) checkIdempotent(v *verdict, first *engine.Result) {
	if !slices.ContainsFunc(t.hops, func(h engine.Hop) bool { return h.Within() && h.From == t.to() }) {
		return
	}
	if err := t.kind.CheckIdempotent(first); err != nil {
		v.fail("NotIdempotent", indexes.ReplaceAllString(err.Error(), "[*]"), err.Error(), "")
		return
	}
	const cause = "not idempotent: once the API server has filled in the new defaults, a second run "
	stored := t.store(first.Object)
	second, err := t.kind.Settled().Migrate(stored.Bytes(), t.to(), engine.Options{})
	if err != nil {
		key, failure := describe(err)
		v.fail("NotIdempotent", key, cause+"fails: "+failure, guardCure)
	} else if changes := jsontree.Diff(stored, t.store(second.Object)); len(changes) > 0 {
		path := t.target.General(changes[0].Path).String()
		v.fail("NotIdempotent", path, cause+"changes "+path, guardCure)
	}
}

// store returns an object as the API server would keep it under the target schema.
func (t *trial) store(object []byte) *jsontree.Node {
	return schemacheck.Read(t.target, parse(object))
}

// judgeNewShape runs the Migrations within a version on an object that was
// written after the upgrade, which every later run of migrate will meet.
func (t *trial) judgeNewShape(obj map[string]any) (v verdict) {
	if t.old != nil && isValid(t.old, obj) {
		return v
	}
	subject := "an object that is valid only under the new schema"
	if t.old == nil {
		subject = "an object that is valid under the new schema"
	}
	v.used = true
	input := toTree(obj).Bytes()
	result, err := t.kind.Migrate(input, t.to(), engine.Options{Activity: t.activity})
	if err != nil {
		key, cause := describe(err)
		v.warn("ChangesNewObject", key, fmt.Sprintf("%s would stop a later run: %s", subject, cause), guardCure)
		return v
	}
	if changes := jsontree.Diff(t.store(input), t.store(result.Object)); len(changes) > 0 {
		path := t.target.General(changes[0].Path).String()
		v.warn("ChangesNewObject", path, fmt.Sprintf("a later run would change %s in %s", path, subject), "unless that is meant, "+guardCure)
	}
	if result.Changed {
		t.checkIdempotent(&v, result)
	}
	return v
}
