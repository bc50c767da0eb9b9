package migrate

import (
	"context"
	"math"

	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/plan"
)

// intruders are the CRDs that have stood in place of one CRD's bridge.
type intruders struct {
	backup *journal.Run
	crd    string

	all []plan.Intruder
	// unrecorded are the last of them, of which the backup does not tell yet.
	unrecorded []*definition
}

// read takes in a part of the backup.
func (in *intruders) read(part *journal.Part) error { return in.add(part.Intruders, part.Number) }

// notice adds some that have stood since the backup's last part.
func (in *intruders) notice(crds ...*definition) error {
	in.unrecorded = append(in.unrecorded, crds...)
	return in.add(crds, math.MaxInt)
}

func (in *intruders) add(crds []*definition, part int) error {
	for _, c := range crds {
		intruder, err := plan.NewIntruder(c, part)
		if err != nil {
			return err
		}
		in.all = append(in.all, intruder)
	}
	return nil
}

// record has to come before the bridge is back, since the CRD shows nothing of them after that.
func (in *intruders) record(ctx context.Context) error {
	if len(in.unrecorded) == 0 {
		return nil
	}
	number, err := in.backup.Add(ctx, journal.Part{Kind: journal.KindReplaced, CRD: in.crd, Intruders: in.unrecorded})
	if err != nil {
		return err
	}
	for i := len(in.all) - len(in.unrecorded); i < len(in.all); i++ {
		in.all[i].Part = number
	}
	in.unrecorded = nil
	return nil
}
