package migrations

import (
	"maps"
	"slices"

	"github.com/crdshift/crdshift/internal/migrate"
	"github.com/crdshift/crdshift/internal/migrate/method"
)

// Report is what a run did, or for Plan, would do.
type Report struct {
	Outcome Outcome `json:"outcome"`
	// Cluster is the address of the API server.
	Cluster string `json:"cluster"`
	// Run is the ID of the backup, and Backup says where that is.
	Run    string      `json:"run,omitempty"`
	Backup string      `json:"backup,omitempty"`
	CRDs   []CRDReport `json:"crds"`
	// Problems stopped the run. Warnings did not.
	Problems []Problem `json:"problems"`
	Warnings []Problem `json:"warnings"`
	// StartCommands start the operators that are stopped.
	StartCommands []string `json:"startCommands"`
	// Undone holds the runs that a rollback has undone, or would, the newest first. CRDs has an entry for each of theirs.
	Undone []string `json:"undone,omitempty"`
	// Rollback is the report of Options.RollbackOnFailure.
	Rollback *Report `json:"rollback,omitempty"`
}

// Outcome sums up a Report.
type Outcome string

// The outcomes.
const (
	// Ready is a plan that can go ahead.
	Ready Outcome = migrate.Ready
	// UpToDate means that there was nothing to do.
	UpToDate Outcome = migrate.UpToDate
	Migrated Outcome = migrate.Migrated
	// Deferred means that the objects have been checked and the CRDs installed. The post hook finishes the run.
	Deferred Outcome = migrate.Deferred
	// RolledBack is a success for Rollback, and a failure for Migrate.
	RolledBack Outcome = migrate.RolledBack
	// Refused means that this run has left the cluster as it found it.
	Refused Outcome = migrate.Refused
	// Unfinished means that it has not: run it again, or roll it back.
	Unfinished Outcome = migrate.Unfinished
)

// CRDReport is the part of a Report about one CRD.
type CRDReport struct {
	Name string `json:"name"`
	// Method is one of the Method constants, or "" if the run ended before it got to this CRD.
	Method string `json:"method"`
	// MovesTo names, with MethodMove, the CRD that the objects go to.
	MovesTo string `json:"movesTo,omitempty"`
	// From holds the versions in which objects were stored, and To the one in which they end.
	From []string `json:"from"`
	To   string   `json:"to"`
	// Phases describes the work for people.
	Phases  []string `json:"phases"`
	Objects Counts   `json:"objects"`
	// Dropped counts the objects that lose a value at a path because a step says so.
	Dropped []PathCount `json:"dropped"`
	// Hidden counts those with a value that the old CRD hid already, and that no step names.
	Hidden []PathCount `json:"hidden"`
	// Managers are the field managers that have written fields which the steps move, change or drop.
	// Their manifests need crdshift convert.
	Managers []ManagerCount `json:"managers,omitempty"`
	// Sample is a unified diff of one changed object, if Options.Sample asks for it. It has no values
	// in a rollback, or if a step has stash: false or may emit a Secret.
	Sample string `json:"sample,omitempty"`
	// Estimate is set by a plan that is Ready, if there are objects to write.
	Estimate *Estimate `json:"estimate,omitempty"`
}

// Estimate is what the run on one CRD is likely to cost.
type Estimate struct {
	// EtcdBytes is what its writes and its backup add to etcd, until that compacts.
	EtcdBytes int64 `json:"etcdBytes"`
	// Held are the fields that others cannot change, for about HoldSeconds.
	Held        []string `json:"held,omitempty"`
	HoldSeconds int      `json:"holdSeconds,omitempty"`
}

// The values of CRDReport.Method.
const (
	// MethodNone is for a CRD with nothing to do.
	MethodNone = method.None
	// MethodCreate is for one that was not installed.
	MethodCreate = method.Create
	// MethodInPlace rewrites the objects with no conversion webhook.
	MethodInPlace = method.InPlace
	// MethodMove creates them anew in another CRD. A CRD that is upgraded as well has two reports.
	MethodMove = method.Move
	// MethodWebhook has a conversion webhook take them to another version.
	MethodWebhook = method.Webhook
	// MethodHostedWebhook does that with a webhook in the run's own process.
	MethodHostedWebhook = method.HostedWebhook
)

// Counts sorts objects by what becomes of them. With the outcomes Ready and Refused they
// are predictions, and otherwise what this call has done.
type Counts struct {
	// Total is the sum of the next four.
	Total int `json:"total"`
	// Changed objects get other content.
	Changed int `json:"changed"`
	// Rewritten objects are stored again with the same content.
	Rewritten int `json:"rewritten"`
	Unchanged int `json:"unchanged"`
	Failed    int `json:"failed"`
	// Emitted counts other objects, which a rollback deletes.
	Emitted int `json:"emitted"`
	// Deleted counts the originals of a move that are deleted, or in a rollback the copies.
	Deleted int `json:"deleted,omitempty"`
}

// PathCount is a path, with [*] for list positions, and a number of objects.
type PathCount struct {
	Path    string `json:"path"`
	Objects int    `json:"objects"`
}

// ManagerCount is a field manager and a number of objects.
type ManagerCount struct {
	Manager string `json:"manager"`
	Objects int    `json:"objects"`
}

// Problem is one cause, and all the objects that it concerns.
type Problem struct {
	// Code is one of the Code constants.
	Code  string `json:"code"`
	CRD   string `json:"crd,omitempty"`
	Cause string `json:"cause"`
	Cure  string `json:"cure,omitempty"`
	// Objects holds namespace/name, or just the name, sorted.
	Objects []string `json:"objects"`
}

// exportReport leaves no list nil, so that JSON has [] and not null.
func exportReport(r *migrate.Report) *Report {
	if r == nil {
		return nil
	}
	return &Report{
		Outcome: Outcome(r.Outcome), Cluster: r.Cluster, Undone: r.Undone, Run: r.Run, Backup: r.Backup, CRDs: exportAll(r.CRDs, exportCRD),
		Problems: exportAll(r.Problems, exportProblem), Warnings: exportAll(r.Warnings, exportProblem),
		StartCommands: append([]string{}, r.StartCommands...), Rollback: exportReport(r.Rollback),
	}
}

func exportCRD(c migrate.CRDReport) CRDReport {
	exportCount := func(p migrate.PathCount) PathCount { return PathCount(p) }
	exportManager := func(name string) ManagerCount { return ManagerCount{name, c.Managers[name]} }
	return CRDReport{
		Name: c.Name, Method: c.Method, MovesTo: c.MovesTo, From: append([]string{}, c.From...), To: c.To, Phases: append([]string{}, c.Phases...),
		Objects: Counts(c.Objects), Dropped: exportAll(c.Dropped, exportCount), Hidden: exportAll(c.Hidden, exportCount), Sample: c.Sample,
		Estimate: (*Estimate)(c.Estimate),
		Managers: exportAll(slices.Sorted(maps.Keys(c.Managers)), exportManager),
	}
}

func exportAll[From, To any](items []From, export func(From) To) []To {
	out := make([]To, len(items))
	for i, item := range items {
		out[i] = export(item)
	}
	return out
}
