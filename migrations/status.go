package migrations

import (
	"context"
	"time"

	"k8s.io/client-go/rest"

	"github.com/crdshift/crdshift/internal/migrate/inspect"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/migrate/run"
)

// StatusReport is where some CRDs stand.
type StatusReport struct {
	// Cluster is the address of the API server.
	Cluster string      `json:"cluster"`
	CRDs    []CRDStatus `json:"crds"`
}

// CRDStatus is where one CRD stands.
type CRDStatus struct {
	Name string `json:"name"`
	// Served and Stored are versions.
	Served []string `json:"served"`
	Stored []string `json:"stored"`
	// Includes names the last Migration within a version that it includes.
	Includes string `json:"includes,omitempty"`
	// LastRun is nil if there has been none.
	LastRun *LastRun `json:"lastRun,omitempty"`
	// LastReport is that of the last migrate or rollback that had anything to do, be it only to refuse. It may be nil.
	LastReport *LastReport `json:"lastReport,omitempty"`
	// Guarded is true if the CRD has a guard.
	Guarded bool `json:"guarded"`
	// Expanded is true if it takes writes in an old shape. OldWriters are those who make use of that.
	Expanded   bool        `json:"expanded,omitempty"`
	OldWriters []OldWriter `json:"oldWriters,omitempty"`
	// Problems need a person. Warnings are left to do, and can wait.
	Problems []Problem `json:"problems"`
	Warnings []Problem `json:"warnings"`
}

// OldWriter is a field manager, and the objects to which its last write was in an old shape.
type OldWriter struct {
	Manager string `json:"manager"`
	// Objects holds namespace/name, or just the name, sorted.
	Objects []string `json:"objects"`
}

// LastRun is the last run on a CRD that has not been undone.
type LastRun struct {
	// ID and Began are not set where runs have only looked.
	ID    string    `json:"id,omitempty"`
	Began time.Time `json:"began,omitzero"`
	// State is "finished", "running" or "rollingBack".
	State string `json:"state"`
	// AsLeft is true if the run has finished, and the CRD has the schemas that it left.
	// If it has others, ChangedBy is the field manager that has applied them.
	AsLeft    bool   `json:"asLeft"`
	ChangedBy string `json:"changedBy,omitempty"`
}

// LastReport is what a command has said about one CRD, with the first 30 problems and warnings and 50 objects of each.
type LastReport struct {
	// Command is "migrate" or "rollback". Run is not set if it has made no backup.
	Command  string    `json:"command"`
	Run      string    `json:"run,omitempty"`
	Outcome  Outcome   `json:"outcome"`
	Ended    time.Time `json:"ended"`
	Problems []Problem `json:"problems"`
	Warnings []Problem `json:"warnings"`
}

// Status tells where the named CRDs stand, or with no name, all that a run or an author has
// marked. It changes nothing. Of the options it reads Namespace and BackupDir.
func Status(ctx context.Context, config *rest.Config, crdNames []string, options Options) (*StatusReport, error) {
	r, err := options.open(ctx, config)
	if err != nil {
		return nil, err
	}
	all, err := inspect.Statuses(ctx, r, crdNames)
	if err != nil {
		return nil, err
	}
	return &StatusReport{Cluster: r.Client.Address(), CRDs: exportAll(all, exportStatus)}, nil
}

func (o Options) open(ctx context.Context, config *rest.Config) (*run.Run, error) {
	settings, err := run.Settings{Namespace: o.Namespace, BackupDir: o.BackupDir}.WithDefaults()
	if err != nil {
		return nil, err
	}
	return run.Open(ctx, config, settings)
}

func exportStatus(s *inspect.Status) CRDStatus {
	problems, warnings := s.Notes.Groups(s.Name)
	status := CRDStatus{
		Name: s.Name, Served: append([]string{}, s.Served...), Stored: append([]string{}, s.Stored...), Includes: s.Includes, Guarded: s.Guarded,
		Expanded: s.Expanded, OldWriters: exportAll(s.OldWriters, func(w inspect.OldWriter) OldWriter { return OldWriter(w) }),
		Problems: exportAll(problems, exportProblem), Warnings: exportAll(warnings, exportProblem),
	}
	if s.State != "" {
		status.LastRun = &LastRun{ID: s.Run, Began: s.Began, State: s.State, AsLeft: s.AsLeft, ChangedBy: s.ChangedBy}
	}
	if r := s.LastReport; r != nil {
		status.LastReport = &LastReport{
			Command: r.Command, Run: r.Run, Outcome: Outcome(r.Outcome), Ended: r.Ended,
			Problems: exportAll(r.Problems, exportProblem), Warnings: exportAll(r.Warnings, exportProblem),
		}
	}
	return status
}

func exportProblem(g problem.Group) Problem { return Problem(g) }
