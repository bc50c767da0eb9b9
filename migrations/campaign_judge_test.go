package migrations_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/migrations"
)

// ending is how one run of the program ended.
type ending struct {
	intrudedLate bool // as in process
	command      string
	exit         int
	report       migrations.Report
	// differed holds the objects that differed from the model when it began.
	differed map[string][]string
	// intruded is true if someone else's CRD has stood, or a client's types have pruned, since the last run that looked at all objects.
	intruded bool
}

func (e *ending) problems() []migrations.Problem {
	if e.report.Rollback == nil {
		return e.report.Problems
	}
	return slices.Concat(e.report.Problems, e.report.Rollback.Problems)
}

func (e *ending) warnings() []migrations.Problem {
	if e.report.Rollback == nil {
		return e.report.Warnings
	}
	return slices.Concat(e.report.Warnings, e.report.Rollback.Warnings)
}

func named(remarks []migrations.Problem, name string, codes ...string) bool {
	return slices.ContainsFunc(remarks, func(p migrations.Problem) bool {
		return slices.Contains(p.Objects, namespace+"/"+name) && (len(codes) == 0 || slices.Contains(codes, p.Code))
	})
}

// cutShort is true for a run that a signal or a replaced CRD ended before it had seen every object.
func (e *ending) cutShort() bool {
	return slices.ContainsFunc(e.problems(), func(p migrations.Problem) bool { return p.Code == "RunFailed" })
}

// differing returns the fields in which etcd differs from the model, by object.
func (c *campaign) differing() map[string][]string {
	stored, found := c.stored("widgets"), map[string][]string{}
	for name, m := range c.model {
		if stored[name] == nil {
			c.failOn(name, "it is gone")
		} else if fields := m.differences(stored[name]); len(fields) > 0 {
			found[name] = fields
		}
	}
	for name := range stored {
		if c.model[name] == nil {
			c.failOn(name, "it was deleted, and is back")
		}
	}
	return found
}

func (c *campaign) violation(format string, args ...any) {
	c.Helper()
	c.counts.add("VIOLATIONS")
	c.Errorf(format, args...)
}

func (c *campaign) failOn(name, format string, args ...any) {
	c.Helper()
	c.violation("%s: %s\nin etcd: %s\nits writes:\n  %s", name, fmt.Sprintf(format, args...), c.raw()[namespace+"/"+name], strings.Join(c.log[name], "\n  "))
}

// verdict judges a run. The clients are held still.
func (c *campaign) verdict(e *ending) {
	c.counts.add(fmt.Sprintf("%s: exit %d", e.command, e.exit))
	c.wantPartsKept()
	switch {
	case e.exit == 0 && e.command == "migrate":
		c.wantModel(newShape)
	case e.exit == 0, e.report.Outcome == migrations.RolledBack:
		c.wantModel(oldShape)
	case e.exit == 1:
		c.wantNamed(e)
	default:
		c.Errorf("%s ended with exit %d", e.command, e.exit)
	}
	if c.Failed() {
		report, _ := json.Marshal(e.report)
		c.Fatalf("after %s, exit %d: %s", e.command, e.exit, report)
	}
}

// wantModel is the verdict on a success: etcd equals the model, under the right CRD.
func (c *campaign) wantModel(in shape) {
	want, live := c.definitions[in], c.liveCRD()
	if !slices.EqualFunc(want.Spec.Versions, live.Spec.Versions, sameVersion) {
		c.violation("the CRD has the versions %+v", live.Spec.Versions)
	}
	if hasWebhook := want.Spec.Conversion != nil; hasWebhook != (live.Spec.Conversion.Webhook != nil) {
		c.violation("the CRD has the conversion strategy %s", live.Spec.Conversion.Strategy)
	}
	c.wantPartsMended(live)
	c.wantNeighbours(in)
	c.differing()
	stored := c.stored("widgets")
	for _, name := range slices.Sorted(maps.Keys(c.model)) {
		m, object := c.model[name], stored[name]
		if object == nil {
			continue
		}
		c.counts.add("objects compared after a success")
		if text := m.mismatch(object, in); text != "" {
			c.failOn(name, "it differs after a success:%s", text)
		}
		if version := "GROUP/" + crd.StorageVersion(want); object["apiVersion"] != version {
			c.failOn(name, "it is not stored as %s", version)
		}
		if strings.Contains(strings.ReplaceAll(fmt.Sprint(object), stash, ""), "crdshift") {
			c.failOn(name, "the run has left its traces")
		}
	}
}

// wantNamed is the verdict on a failure: every object that differs is named. A run that
// was cut short, or had made its report before another CRD came, leaves the rest to the next one.
func (c *campaign) wantNamed(e *ending) {
	if len(e.problems()) == 0 {
		c.Error("exit 1 with no problem")
	}
	for name, fields := range c.differing() {
		switch {
		case named(e.problems(), name), named(e.warnings(), name, migrations.CodeHalfWritten):
			c.counts.add("objects that differed and were named")
		case e.intrudedLate, e.cutShort() && (e.intruded || e.differed[name] != nil):
			c.counts.add("objects that differed and were left to the next run")
		default:
			c.failOn(name, "it differs in %v, and is not named; the model has %v", fields, c.model[name].render(newShape))
		}
	}
}
