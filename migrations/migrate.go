package migrations

import (
	"context"

	"k8s.io/client-go/rest"

	"github.com/crdshift/crdshift/internal/migrate"
)

// Plan reports what Migrate would do and what would stop it. Its only writes are
// dry runs. The error is nil if Migrate can go ahead, and the report is nil only if
// the options are wrong or there is no cluster.
func Plan(ctx context.Context, config *rest.Config, options Options) (*Report, error) {
	request, err := options.forUpgrade()
	if err != nil {
		return nil, err
	}
	return export(migrate.Plan(ctx, config, request))
}

// Migrate installs the CRDs and brings every object to their storage version and
// shape. The error is nil only if it has; after any other end, calling it again goes
// on from there. The report is nil only if the options are wrong or there is no cluster.
func Migrate(ctx context.Context, config *rest.Config, options Options) (*Report, error) {
	request, err := options.forUpgrade()
	if err != nil {
		return nil, err
	}
	return export(migrate.Migrate(ctx, config, request))
}

// Rollback undoes the whole of the last run that changed the named CRD, finished or not, with
// all the other CRDs of that run; with Options.Run, also the runs before it. It carries back
// what has been edited or created since, and refuses, before it changes anything, if a value
// has no way back. After any failure, calling it again goes on from there. The report is nil
// only if the options are wrong or there is no cluster.
func Rollback(ctx context.Context, config *rest.Config, crdName string, options Options) (*Report, error) {
	request, err := options.forRollback()
	if err != nil {
		return nil, err
	}
	return export(migrate.Rollback(ctx, config, crdName, request, migrate.Back{Run: options.Run, Force: options.Force}))
}

// PlanRollback is to Rollback what Plan is to Migrate.
func PlanRollback(ctx context.Context, config *rest.Config, crdName string, options Options) (*Report, error) {
	request, err := options.forRollback()
	if err != nil {
		return nil, err
	}
	return export(migrate.PlanRollback(ctx, config, crdName, request, migrate.Back{Run: options.Run, Force: options.Force}))
}

func export(report *migrate.Report, err error) (*Report, error) {
	if err != nil {
		return nil, err
	}
	return exportReport(report), exportError(report)
}
