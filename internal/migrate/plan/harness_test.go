package plan

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/crdshift/crdshift/internal/crd"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/input"
	"github.com/crdshift/crdshift/internal/jsontree"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/method"
)

const reshaping = "../../../testdata/reshaping/"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var (
	oldCRD, newCRD = must(crd.Load(reshaping + "old-crd.yaml"))[0], must(crd.Load(reshaping + "new-crd.yaml"))[0]
	// An object whose resourceVersion is above 100 was written after the run began.
	theRun = Run{ID: "run", CRD: "widgets.example.com", Since: "100"}
)

func newForward() Forward {
	oldCRD.Status.StoredVersions = []string{"v1"}
	facts := method.Facts{
		Old: oldCRD, Live: oldCRD, Target: newCRD, OldSchemas: must(crd.NewSchemas([]*definition{oldCRD})), TargetSchema: must(crd.NewSchema(newCRD, "v1")),
		Migrations: must(engine.Load(must(input.Read(reshaping+"migration.yaml")), engine.LoadOptions{})),
	}
	return Forward{Strategy: must(method.Decide(facts)), Facts: facts, Target: NewTarget(facts.TargetSchema, nil), Run: theRun}
}

func newBackward(finished bool) Backward {
	f := newForward()
	facts := method.RollbackFacts{Record: f.Strategy.Record(theRun.Since), Live: newCRD, OldSchemas: f.Facts.OldSchemas, OriginalVersions: []string{"v1"}}
	return Backward{Strategy: method.DecideRollback(facts), Facts: facts, Upgraded: f.Target.Schema, Run: theRun, Finished: finished}
}

func parse(text string) *jsontree.Node {
	return must(jsontree.Parse(must(yaml.YAMLToJSON([]byte(text)))))
}

// widget returns an object. Each of owners is "manager path...", where the manager may end in /status.
func widget(resourceVersion, generation int, content string, owners ...string) *jsontree.Node {
	object := parse(content)
	object.Set("apiVersion", jsontree.NewString("example.com/v1"))
	object.Set("kind", jsontree.NewString("Widget"))
	metadata := parse(fmt.Sprintf("{name: w, uid: u, resourceVersion: '%d', generation: %d}", resourceVersion, generation))
	metadata.Set("annotations", object.Get("metadata", "annotations"))
	object.Set("metadata", metadata)
	var entries []*jsontree.Node
	for _, owner := range append(owners, "user spec.image") {
		words := strings.Fields(owner)
		manager, subresource, _ := strings.Cut(words[0], "/")
		entry := parse(fmt.Sprintf("{manager: %s, subresource: '%s', operation: Update, apiVersion: example.com/v1, fieldsType: FieldsV1, fieldsV1: {}}", manager, subresource))
		for _, path := range words[1:] {
			set := entry.Get("fieldsV1")
			for name := range strings.SplitSeq(path, ".") {
				if set.Get("f:"+name) == nil {
					set.Set("f:"+name, jsontree.NewObject())
				}
				set = set.Get("f:" + name)
			}
		}
		entries = append(entries, entry)
	}
	metadata.Set("managedFields", jsontree.NewArray(entries...))
	return object
}

// backedUp returns the history of an object from before the run, with the entry that the run makes for it.
func backedUp(content string) journal.History {
	entry := newForward().Plan(Object{Live: widget(1, 1, content), Bridged: true, StatusApart: true}).Entry
	entry.Number = 2
	return journal.History{Entries: []*journal.Entry{entry}}
}

func verified(h journal.History) journal.History {
	h.Latest().Made, h.Verified = true, true
	return h
}

func after(c *definition) []Intruder { return []Intruder{must(NewIntruder(c, 3))} }

// row is one case. want is the content to write, or "" for none, or the code of a fault.
type row struct {
	name    string
	object  Object
	want    string
	warning string
}

func runRows(t *testing.T, transform Transform, rows []row) {
	for _, r := range rows {
		t.Run(r.name, func(t *testing.T) {
			r.object.Bridged, r.object.StatusApart = true, true
			live := string(r.object.Live.AppendCanonical(nil))
			change := transform.Plan(r.object)
			got, want, warning := "", r.want, ""
			switch {
			case change.Faults != nil:
				got = change.Faults[0].Code
			case change.Rewrites():
				got = string(cr.Without(change.Want, "apiVersion", "kind", "metadata").AppendCanonical(nil))
			}
			if strings.HasPrefix(want, "{") {
				want = string(parse(want).AppendCanonical(nil))
			}
			if change.Warnings != nil {
				warning = change.Warnings[0].Code
			}
			if got != want || warning != r.warning {
				t.Errorf("got  %s %s\nwant %s %s", got, warning, want, r.warning)
			}
			if now := string(r.object.Live.AppendCanonical(nil)); now != live {
				t.Errorf("it changed its input to %s", now)
			}
		})
	}
}
