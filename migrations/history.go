package migrations

import (
	"context"
	"time"

	"k8s.io/client-go/rest"

	"github.com/crdshift/crdshift/internal/migrate/inspect"
)

// HistoryReport lists the runs that have backups, the newest first.
type HistoryReport struct {
	// Cluster is the address of the API server.
	Cluster string    `json:"cluster"`
	Runs    []PastRun `json:"runs"`
}

// PastRun is what a backup tells of its run.
type PastRun struct {
	ID    string    `json:"id"`
	Began time.Time `json:"began"`
	// User, and Migrations, which are those that were new, are not in a backup of the first release.
	User       string   `json:"user,omitempty"`
	CRDs       []string `json:"crds"`
	Migrations []string `json:"migrations"`
	// Outcome is Migrated, RolledBack or Unfinished.
	Outcome Outcome `json:"outcome"`
	// Backup says where it is. It holds Objects in Bytes.
	Backup  string `json:"backup"`
	Objects int    `json:"objects"`
	Bytes   int64  `json:"bytes"`
	// Damage says why it cannot be read to its end.
	Damage string `json:"damage,omitempty"`
	// Pruned is true if PruneHistory has just deleted it.
	Pruned bool `json:"pruned,omitempty"`
}

// History lists the runs on the named CRDs, or with no name all, and checks their backups. It
// changes nothing. Of the options it reads Namespace and BackupDir.
func History(ctx context.Context, config *rest.Config, crdNames []string, options Options) (*HistoryReport, error) {
	return listRuns(ctx, config, crdNames, options, false)
}

// PruneHistory is History, and deletes the backups but for each CRD's last, and those that are
// unfinished or damaged. With an error, the report may be nil.
func PruneHistory(ctx context.Context, config *rest.Config, crdNames []string, options Options) (*HistoryReport, error) {
	return listRuns(ctx, config, crdNames, options, true)
}

func listRuns(ctx context.Context, config *rest.Config, crdNames []string, options Options, prune bool) (*HistoryReport, error) {
	r, err := options.open(ctx, config)
	if err != nil {
		return nil, err
	}
	entries, err := inspect.History(ctx, r, crdNames, prune)
	if err != nil && entries == nil {
		return nil, err
	}
	return &HistoryReport{Cluster: r.Client.Address(), Runs: exportAll(entries, func(e *inspect.Entry) PastRun {
		return PastRun{
			ID: e.ID, Began: e.Began, User: e.User, CRDs: append([]string{}, e.CRDs...), Migrations: append([]string{}, e.Migrations...),
			Outcome: Outcome(e.Outcome), Backup: e.Backup, Objects: e.Objects, Bytes: e.Bytes, Damage: e.Damage, Pruned: e.Pruned,
		}
	})}, err
}
