package plan

import (
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/schema/schemacheck"
)

// checkWebhook holds what a conversion webhook has made of an object to what the Migrations make of it.
// c is the conversion of the webhook's result, which may have more: what it has kept for that version.
func (f Forward) checkWebhook(o Object, from origin, c *conversion) problem.Faults {
	s := f.Strategy
	if o.View == nil || o.IsOwn || from.entry != nil || s.Hosts() || len(s.Route(cr.Version(o.View))) == 0 {
		return nil
	}
	own, fault := f.forObject(o.View, false).runSteps(o.View)
	if fault != nil {
		return nil // the check of the old version has told of that
	}
	shown := func(object *jsontree.Node) *jsontree.Node { return cr.Without(object, "metadata") }
	for _, d := range jsontree.Diff(shown(own.after), shown(c.after)) {
		if schemacheck.HasData(d.Old) && f.Target.Schema.Keeps(d.Path) {
			return problem.Faults{problem.New(problem.WebhookDiffers, "the conversion webhook does not give %s the value that the Migrations give it", d.Path.Pattern()).
				WithCure("roll out the webhook of this release first; or convert here, with --host-webhook or --without-webhook")}
		}
	}
	return nil
}
