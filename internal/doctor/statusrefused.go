package doctor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/crdshift/crdshift/internal/schema/crd"
)

// fewestRefusals tells an operator, which tries again and again, from a person's slip.
const fewestRefusals = 5

// statusSigns is what a kind's objects show of their operator's status writes.
type statusSigns struct {
	// lastWritten is zero if no object shows such a write, as for a kind with no operator.
	lastWritten time.Time
	// The objects that have waited too long: bare ones for their first status, and
	// those that are behind for one on their latest spec.
	bare, behind tally
	// newestBare is the last of the bare ones to have been created.
	newestBare        string
	newestBareCreated time.Time
	// refused are those with an Event about a refusal, and no status written since.
	refused      tally
	firstRefusal string
}

func (s *scan) noteStatus(o *object) {
	version := crd.Version(s.live, o.version)
	if !hasStatus(version) {
		return
	}
	signs := &s.kind.status
	var written time.Time
	for _, entry := range o.managed {
		if entry.Subresource == "status" && entry.Time != nil && entry.Time.After(written) {
			written = entry.Time.Time
		}
	}
	if written.After(signs.lastWritten) {
		signs.lastWritten = written
	}
	created := o.GetCreationTimestamp().Time
	event := lastStatusRefusal(s.refusalEvents[objectKey{s.kind.GroupKind, o.namespace, o.name}], version.Schema)
	if event.time.After(written) && !event.time.Before(created) && !event.time.Before(s.schemaChanged) {
		if signs.refused.add(o.String()); signs.firstRefusal == "" {
			signs.firstRefusal = event.message
		}
	}
	status, _ := o.Object["status"].(map[string]any)
	if len(status) == 0 && written.IsZero() && o.GetDeletionTimestamp() == nil && s.now.Sub(created) >= s.StuckAfter {
		signs.bare.add(o.String())
		if created.After(signs.newestBareCreated) {
			signs.newestBare, signs.newestBareCreated = o.String(), created
		}
	}
}

// checkStatusWrites looks for an operator whose status writes the API server refuses. The
// server's count has no dates, and stays until it restarts, so it takes a second sign.
func (e *exam) checkStatusWrites(ctx context.Context) {
	kinds := slices.DeleteFunc(slices.Clone(e.kinds), func(k *kind) bool { return !k.hasStatus || k.sample == nil })
	if len(kinds) == 0 {
		return
	}
	first, err := e.countStatusWrites(ctx)
	e.skip(err, StatusRefused)
	second := first
	if slices.ContainsFunc(kinds, func(k *kind) bool { return first.many(k) && len(refusalSigns(k, first, first)) == 0 }) {
		second = e.countAgain(ctx, first)
	}
	for _, k := range kinds {
		count := fmt.Sprintf("the API server has refused %d status writes of %s since it started, at %s",
			second.refused[k.resource()], k.name, second.started.UTC().Format(time.RFC3339))
		signs := refusalSigns(k, first, second)
		switch {
		case len(signs) > 0 && second.many(k):
			e.add(e.statusRefused(k, append([]string{count}, signs...)))
		case len(signs) > 0:
			e.add(e.statusRefused(k, signs))
		case second.many(k):
			e.report.Notes = append(e.report.Notes, fmt.Sprintf(
				"Not a finding, as it may be over: %s, and none in the last %s. An operator may wait 17 minutes between tries; --observe 20m settles it.", count, e.Observe))
		default:
			e.checkBare(k)
		}
	}
}

func (c statusCounts) many(k *kind) bool { return c.refused[k.resource()] >= fewestRefusals }

// countAgain returns first if the second count fails, or is another API server's.
func (e *exam) countAgain(ctx context.Context, first statusCounts) statusCounts {
	select {
	case <-ctx.Done():
	case <-time.After(e.Observe):
	}
	second, err := e.countStatusWrites(ctx)
	e.skip(err, StatusRefused)
	if err != nil || !second.started.Equal(first.started) {
		return first
	}
	return second
}

// refusalSigns returns what shows that refusals are not a thing of the past.
func refusalSigns(k *kind, first, second statusCounts) (signs []string) {
	if k.status.refused.count > 0 {
		signs = append(signs, "Events tell of it for "+k.status.refused.String()+": "+k.status.firstRefusal)
	}
	if !second.many(k) {
		return signs
	}
	if more := second.refused[k.resource()] - first.refused[k.resource()]; more > 0 {
		signs = append(signs, fmt.Sprintf("it refused %d of them while doctor watched", more))
	}
	if second.accepted[k.resource()] == 0 && k.status.lastWritten.Before(second.started) {
		signs = append(signs, "it has accepted none")
	}
	if k.status.bare.count > 0 {
		signs = append(signs, "never given a status: "+k.status.bare.String())
	}
	if k.status.behind.count > 0 {
		signs = append(signs, "with a status that is behind the spec: "+k.status.behind.String())
	}
	return signs
}

func (e *exam) statusRefused(k *kind, evidence []string) Finding {
	f := Finding{
		Code: StatusRefused, Severity: Error, Object: k.object(),
		Cause:    "the API server refuses the status that its operator writes",
		Evidence: evidence,
		Advice:   "Most often the operator was upgraded and its CRD was not. The operator's log names the field, and so does doctor with --crd, the CRDs of that operator's release.",
	}
	if slices.ContainsFunc(e.report.Findings, func(other Finding) bool { return other.Code == StaleCRD && other.Object == f.Object }) {
		f.Advice, f.Cure = "The installed CRD is not the release's: see StaleCRD.", e.migrateCommand(k)
	} else if k.coming != nil {
		f.Advice = "The operator's log has the API server's reason. Check that --crd is from the release that runs, and which admission webhooks or policies match the status."
	}
	return f
}

// checkBare reports an operator that used to write statuses, and has written none since an
// object came. One that goes on writing others may be meant to pass that object over.
func (e *exam) checkBare(k *kind) {
	signs := k.status
	if signs.bare.count == 0 || signs.lastWritten.IsZero() || signs.lastWritten.After(signs.newestBareCreated) {
		return
	}
	e.add(Finding{
		Code: NotReconciled, Severity: Warning, Object: signs.newestBare,
		Cause: "it has never been given a status, though others of its kind were before it came",
		Evidence: []string{
			"never given a status: " + signs.bare.String(),
			"the last status of this kind was written at " + signs.lastWritten.UTC().Format(time.RFC3339),
		},
		Advice: "See that the operator runs and watches this namespace, read its log, and pass --service-account to check its permissions.",
	})
}
