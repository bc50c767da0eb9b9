package migrate

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/crdshift/crdshift/internal/kube"
)

// announce writes an Event on each CRD that the run is about to change.
func (p *pipeline) announce(ctx context.Context, reason string) {
	p.announced = true
	_ = kube.EachCRD(p.active(), func(u *crdUpgrade) error {
		p.run.Event(ctx, u.crd.Live(), corev1.EventTypeNormal, reason, fmt.Sprintf("run %s, with its backup in %s", p.run.Backup().ID, p.run.Store()))
		return nil
	})
}

// announceEnd writes an Event with the outcome on each CRD that had anything to do. what is "Migration" or "Rollback".
func (p *pipeline) announceEnd(ctx context.Context, what string, report *Report) {
	if !p.announced || !p.run.HoldsLocks() {
		return
	}
	_ = kube.EachCRD(p.active(), func(u *crdUpgrade) error {
		eventType, reason, message := corev1.EventTypeWarning, what+"Refused", ""
		switch {
		case report.Err == nil && u.results != nil:
			c := u.results.counts
			eventType, reason, message = corev1.EventTypeNormal, what+"Finished", fmt.Sprintf("%d of %d objects changed", c.Changed, c.Total)
		case report.Err == nil:
			return nil
		case report.Outcome == Unfinished:
			reason, message = what+"Unfinished", report.Cause().Error()
		default:
			message = report.Cause().Error()
		}
		if report.Run != "" {
			message = fmt.Sprintf("run %s: %s", report.Run, message)
		}
		p.run.Event(ctx, u.crd.Live(), eventType, reason, message)
		return nil
	})
}
