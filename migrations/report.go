package migrations

// Report is what a run did, or for Plan, would do.
type Report struct {
	Outcome Outcome `json:"outcome"`
	// Run is the ID of the backup, and Backup says where that is.
	Run    string      `json:"run,omitempty"`
	Backup string      `json:"backup,omitempty"`
	CRDs   []CRDReport `json:"crds"`
	// Problems stopped the run. Warnings did not.
	Problems []Problem `json:"problems"`
	Warnings []Problem `json:"warnings"`
	// StartCommands start the operators that are stopped.
	StartCommands []string `json:"startCommands"`
	// Rollback is the report of Options.RollbackOnFailure.
	Rollback *Report `json:"rollback,omitempty"`
}

// Outcome sums up a Report.
type Outcome string

// The outcomes.
const (
	// Ready is a plan that can go ahead.
	Ready Outcome = "ready"
	// UpToDate means that there was nothing to do.
	UpToDate Outcome = "upToDate"
	Migrated Outcome = "migrated"
	// RolledBack is a success for Rollback, and a failure for Migrate.
	RolledBack Outcome = "rolledBack"
	// Refused means that this run has left the cluster as it found it.
	Refused Outcome = "refused"
	// Unfinished means that it has not: run it again, or roll it back.
	Unfinished Outcome = "unfinished"
)

// CRDReport is the part of a Report about one CRD.
type CRDReport struct {
	Name string `json:"name"`
	// Method is none, create, inPlace, webhook or privateVersion. With the last, the
	// kind is not served while its objects are rewritten.
	Method string `json:"method"`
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
	// Sample is a unified diff of one changed object.
	Sample string `json:"sample,omitempty"`
}

// Counts sorts objects by what becomes of them.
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
}

// PathCount is a path, with [*] for list positions, and a number of objects.
type PathCount struct {
	Path    string `json:"path"`
	Objects int    `json:"objects"`
}

// Problem is one cause, and all the objects that it concerns.
type Problem struct {
	// Code is stable. docs/upgrading.md lists them.
	Code  string `json:"code"`
	CRD   string `json:"crd,omitempty"`
	Cause string `json:"cause"`
	Cure  string `json:"cure,omitempty"`
	// Objects holds namespace/name, or just the name, sorted.
	Objects []string `json:"objects"`
}
