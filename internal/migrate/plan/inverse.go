package plan

import (
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/migrate/bridge"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/lastapplied"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// Inverse is a run's steps, to be run backward.
type Inverse struct {
	// Kind is nil if the run had none.
	Kind *engine.Kind
	// OldAge and NewAge are those of the CRD before the run and after it.
	OldAge, NewAge int
	// Old is what objects have to fit.
	Old *Target
	// New holds the schemas of the CRD that is left.
	New *crd.Schemas
}

// Hops returns the Migrations from the old CRD's stored shape to the new one's. areKnown is false if someone
// else's webhook has converted.
func (in *Inverse) Hops(record *journal.Record) (_ []engine.Hop, areKnown bool) {
	from, to := crd.StorageVersion(record.Old), crd.StorageVersion(record.Target)
	if in.Kind != nil {
		if hops, err := in.Kind.Between(engine.Shape{Version: from, Age: in.OldAge}, engine.Shape{Version: to, Age: in.NewAge}); err == nil {
			return hops, true
		}
	}
	if from != to && versionsDiffer(record) {
		return nil, false
	}
	if in.Kind == nil {
		return nil, true
	}
	hops, _ := in.Kind.Between(engine.Shape{Version: to, Age: in.OldAge}, engine.Shape{Version: to, Age: in.NewAge}) // staying is always possible
	return hops, true
}

// reshape takes an object between two shapes. Versions that differ only in name need no Migration.
func (b Backward) reshape(object *jsontree.Node, how engine.Reshaping) (carried, error) {
	kind, version := b.Inverse.Kind, how.To.Version
	if kind == nil {
		object = object.Clone()
		cr.SetVersion(object, version)
		return carried{after: object, origin: func(path objpath.Path) ([]objpath.Path, bool) { return []objpath.Path{path}, false }}, nil
	}
	if !b.hasRoute(how.From.Version, version) {
		how.From.Version = b.Facts.UpgradedSchema.GroupVersionKind().Version
		how.To.Version, object, how.Earlier = how.From.Version, withVersion(object, how.From.Version), withVersion(how.Earlier, how.From.Version)
	}
	result, err := kind.Reshape(object, how)
	if err != nil {
		return carried{}, err
	}
	reshaped, err := jsontree.Parse(result.Object)
	return carried{after: withVersion(reshaped, version), origin: result.Origin, unstashed: result.Unstashed}, err
}

func withVersion(object *jsontree.Node, version string) *jsontree.Node {
	if object == nil || cr.Version(object) == version {
		return object
	}
	object = object.Clone()
	cr.SetVersion(object, version)
	return object
}

func (b Backward) hasRoute(from, to string) bool {
	if b.Inverse == nil || b.Inverse.Kind == nil {
		return from == to
	}
	_, err := b.Inverse.Kind.Route(from, to)
	return err == nil
}

// canCarry is false where only another's webhook knows the way from a version to the old one.
func (b Backward) canCarry(version string) bool {
	return b.Inverse != nil && (b.hasRoute(version, b.Strategy.Version) || !versionsDiffer(b.Facts.Record))
}

// wayBack returns that of an object at a version.
func (b Backward) wayBack(version string) engine.Reshaping {
	old := b.Facts.Record.Old
	return engine.Reshaping{
		From: engine.Shape{Version: version, Age: b.Inverse.NewAge}, To: engine.Shape{Version: b.Strategy.Version, Age: b.Inverse.OldAge},
		Keeps: func(version string) bool { return bridge.HasWebhook(old.Spec) && !b.Strategy.Drops(version) },
	}
}

// wayThere is the reverse of wayBack.
func (b Backward) wayThere(version string) engine.Reshaping {
	how := b.wayBack(version)
	how.From, how.To = how.To, how.From
	return how
}

// carryLastApplied takes back the annotation by which kubectl apply decides what to remove.
func (u undoing) carryLastApplied(object *jsontree.Node) {
	text := lastapplied.Text(object)
	if latest := u.History.Latest(); text != nil && latest != nil && jsontree.Equal(text, lastapplied.Text(latest.Meant())) {
		lastapplied.SetText(object, lastapplied.Text(u.History.Entries[0].Original()))
		return
	}
	// One that the steps cannot take stays as it is.
	_ = lastapplied.Convert(object, func(manifest *jsontree.Node) (*jsontree.Node, error) {
		if !u.canCarry(cr.Version(manifest)) {
			return manifest, nil
		}
		how := u.wayBack(cr.Version(manifest))
		how.Partial, how.Keeps = true, func(string) bool { return false }
		if bridge.Serves(u.Strategy.Target, how.From.Version) {
			how.To.Version = how.From.Version
		}
		back, err := u.reshape(manifest, how)
		return back.after, err
	})
}
