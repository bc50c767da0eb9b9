package migrations

import (
	"fmt"
	"maps"
	"slices"
)

func (j *job) describe() CRDReport {
	report := CRDReport{
		Name: j.name, Method: j.method, From: []string{}, To: j.version, Phases: j.phases(), Objects: j.tally.counts,
		Dropped: pathCounts(j.tally.dropped), Hidden: pathCounts(j.tally.hidden), Sample: j.tally.sample,
	}
	if j.preview != nil && j.preview.sample != "" {
		dropped := maps.Clone(j.preview.dropped)
		maps.Copy(dropped, j.tally.dropped)
		report.Dropped, report.Sample = pathCounts(dropped), j.preview.sample
	}
	if j.old != nil {
		report.From = slices.Concat(report.From, j.old.Status.StoredVersions, j.lost)
	}
	if !j.active {
		report.Method = methodNone
	}
	return report
}

func (j *job) phases() []string {
	if !j.active {
		return []string{}
	}
	if j.method == methodCreate {
		return []string{"create: install the CRD"}
	}
	phases := []string{"check: every object, through the steps and against the new schema"}
	add := func(when bool, format string, args ...any) {
		if when {
			phases = append(phases, fmt.Sprintf(format, args...))
		}
	}
	add(j.m.BypassWebhooks, "bypass: exempt this user from the kind's admission webhooks")
	for _, w := range j.m.toStop {
		add(true, "stop: scale %s to zero", describeWorkload(w))
	}
	switch {
	case j.method == methodPrivate:
		add(true, "bridge: serve only a private version; OUTAGE: nobody else can read or write a %s from here to the finish", j.target.Spec.Names.Kind)
	case j.loose:
		add(true, "bridge: install a CRD under which both shapes are valid")
	}
	add(j.recheck, "check again: under the bridge; if that fails, put the live CRD back")
	add(j.method != methodPrivate && len(j.others) > 0, "switch: store new writes as %s", j.version)
	add(true, "back up: each page of objects, to %s", j.m.store)
	add(true, "rewrite: the objects that need it")
	add(true, "verify: with a fresh pass, and watch from there on")
	add(true, "finish: install the new CRD, with %s as its only stored version", j.version)
	add(j.staleOwners > 0, "owner references: mend %d objects", j.staleOwners)
	return phases
}
