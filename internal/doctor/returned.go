package doctor

import (
	"context"
	"fmt"
	"slices"

	"github.com/crdshift/crdshift/migrations"
)

// checkReturned finds the CRDs that someone has put back after a run, or has parted from their webhook configuration,
// and the objects that have lost a value since.
func (e *exam) checkReturned(ctx context.Context) {
	status, err := migrations.Status(ctx, e.config, nil, migrations.Options{Namespace: e.Namespace})
	if denied(err) && len(e.kinds) > 0 { // one who may not list CRDs may still get some
		var names []string
		for _, k := range e.kinds {
			names = append(names, k.name)
		}
		status, err = migrations.Status(ctx, e.config, names, migrations.Options{Namespace: e.Namespace})
	}
	if err != nil {
		e.skip(err, CRDReturned, AdmissionFailing, ValueLost)
		return
	}
	for _, c := range status.CRDs {
		i := slices.IndexFunc(e.kinds, func(k *kind) bool { return k.name == c.Name })
		if i < 0 {
			continue
		}
		e.addLosses(e.kinds[i], c.Problems, Error)
		e.addLosses(e.kinds[i], c.Warnings, Warning)
		for _, p := range c.Problems {
			switch p.Code {
			case migrations.CodeAdmissionFailing:
				e.add(Finding{
					Code: AdmissionFailing, Severity: Error, Object: e.kinds[i].object(), Cause: p.Cause, Advice: p.Cure,
					Evidence: []string{fmt.Sprintf("it is expanded: %t", c.Expanded)},
				})
			case migrations.CodeCRDReturned:
				e.add(Finding{
					Code: CRDReturned, Severity: Error, Object: e.kinds[i].object(), Cause: p.Cause, Advice: p.Cure,
					Evidence: []string{fmt.Sprintf("its schemas are not those that run %s has left", c.LastRun.ID)},
				})
			}
		}
	}
}

func (e *exam) addLosses(k *kind, remarks []migrations.Problem, severity Severity) {
	for _, p := range remarks {
		if p.Code == migrations.CodeValueLost {
			e.add(Finding{Code: ValueLost, Severity: severity, Object: k.object(), Cause: p.Cause, Advice: p.Cure, Evidence: p.Objects})
		}
	}
}
