package migrations

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/jsontree"
	"github.com/crdshift/crdshift/migrations/internal/kube"
)

// needs is what a survey found to do.
type needs struct{ write, content bool }

// surveyVersions returns the versions at which the live CRD lets objects be checked.
// Through a webhook there can be two: its output, and the input that the Migrations' own
// rules are about.
func (j *job) surveyVersions() (versions []string) {
	stored := readableVersion(j.live)
	if j.method != methodWebhook {
		if j.method != methodPrivate && serves(j.live, j.version) && (hasWebhook(j.live.Spec) || j.bridged) {
			stored = j.version
		}
		if stored == "" || stored != j.version && hasWebhook(j.live.Spec) && j.method == methodInPlace && len(j.others) == 0 {
			return nil
		}
		return []string{stored}
	}
	if len(j.route(stored)) > 0 {
		versions = append(versions, stored)
	}
	if serves(j.live, j.version) && hasWebhook(j.live.Spec) {
		versions = append(versions, j.version)
	}
	return versions
}

// survey plans the task of every object, and fills a new tally from that. Unless
// final, faults that may come only from what the live CRD hides are warnings.
func (j *job) survey(ctx context.Context, final bool) (found needs, err error) {
	versions := j.surveyVersions()
	if len(versions) == 0 {
		j.recheck = true
	}
	for _, version := range versions {
		if j.tally.hasProblems() && version != versions[0] {
			break
		}
		j.tally, found = newTally(), needs{}
		err := newEndpoint(j.client, j.live, version).list(ctx, func(page kube.Page) error {
			if j.since == "" {
				j.since = page.ResourceVersion
			}
			// Planning takes all cores, and counting keeps the order of the list.
			var group errgroup.Group
			group.SetLimit(j.m.Concurrency)
			tasks, errs := make([]*task, len(page.Items)), make([]error, len(page.Items))
			for i, object := range page.Items {
				group.Go(func() error {
					if tasks[i], errs[i] = j.examine(ctx, object, final); faultsIn(errs[i]) != nil {
						return nil
					}
					return errs[i]
				})
			}
			if err := group.Wait(); err != nil {
				return err
			}
			for i, object := range page.Items {
				if j.first == nil {
					j.first = identityOf(object)
				}
				if errs[i] != nil {
					j.noteFaults(faultsIn(errs[i]), object, final)
				} else {
					j.noteTask(tasks[i], &found)
				}
			}
			j.expected = j.tally.counts.Total
			j.m.progress("check", j.name, j.expected, 0)
			return nil
		})
		if err != nil {
			return found, err
		}
		if j.method == methodWebhook && version != j.version {
			j.preview = j.tally
		}
	}
	return found, nil
}

// isPreview reports whether an object was read at an older version only to be checked.
// A webhook will convert it.
func (j *job) isPreview(object *jsontree.Node) bool {
	return j.method == methodWebhook && versionOf(object) != j.version
}

func (j *job) examine(ctx context.Context, object *jsontree.Node, final bool) (*task, error) {
	earlier, err := j.index.Latest(ctx, object)
	if err != nil {
		return nil, err
	}
	if final && earlier == nil {
		j.warnIfDestroyed(object)
	}
	if j.isPreview(object) {
		if earlier, err = nil, j.checkSettledWithin(object); err != nil {
			return nil, err
		}
	}
	t, err := j.plan(ctx, object, nil, earlier, false)
	if err != nil || t.resumed {
		return t, err
	}
	return t, j.checkEmits(ctx, t)
}

func (j *job) noteTask(t *task, found *needs) {
	object, preview := t.current, j.isPreview(t.current)
	if t.writes() && j.sample == nil {
		j.sample = identityOf(object)
	}
	for _, m := range object.Get("metadata", "managedFields").Members() {
		j.ownedElsewhere = j.ownedElsewhere || t.writes() && versionIn(m.Value.Get("apiVersion").Text()) != j.version
	}
	content := t.rewrites() && (versionOf(object) == j.version || j.method == methodPrivate ||
		!preview && !jsontree.Equal(without(t.before, "apiVersion"), without(t.after, "apiVersion")))
	found.write, found.content = found.write || t.writes(), found.content || content || preview && j.changesWithin()
	switch {
	case content || preview && t.result != nil:
		j.tally.count(0, changed)
		j.tally.note(t.change)
	case t.writes():
		j.tally.count(0, rewritten)
	default:
		j.tally.count(0, unchanged)
	}
}

// changesWithin reports whether there are steps within the target's version.
func (j *job) changesWithin() bool { return len(j.steps.written) > 0 }

func (j *job) checkEmits(ctx context.Context, t *task) error {
	for _, e := range t.entry.Emits {
		if gvk := kindOf(e.Object); j.m.schemas.Get(gvk) != nil {
			j.m.jobFor(gvk.GroupKind()).receivesEmits.Store(true)
			j.tally.emitted(1) // locate has checked it, and its CRD may not be there yet
		} else if err := j.emit(ctx, e, true); err != nil {
			return err
		}
	}
	return nil
}

// checkSettledWithin refuses an object that a Migration within its own version would
// still change. A webhook would convert it without that.
func (j *job) checkSettledWithin(object *jsontree.Node) error {
	result, err := j.kind.Migrate(object.Bytes(), versionOf(object), engine.Options{})
	if err != nil || !result.Changed && len(result.Emitted) == 0 {
		return nil
	}
	return &fault{
		code: "StepFailed", cause: fmt.Sprintf("a Migration within %s has yet to run, and the webhook does not run those", versionOf(object)),
		cure: fmt.Sprintf("migrate to a CRD that stores %s first, or pass --without-webhook", versionOf(object)),
	}
}

func (j *job) noteFaults(all faults, object *jsontree.Node, final bool) {
	result := changed
	for _, f := range all {
		blind := len(j.steps.blindWrites) > 0 && f.code != "UnaccountedField" && f.code != "NotIdempotent" &&
			(len(f.path) == 0 || slices.ContainsFunc(j.steps.blindWrites, f.path.Overlaps))
		if final || j.bridged || !blind && !j.blurred {
			result = failed
			j.tally.fail(f, nameOf(object))
			continue
		}
		j.tally.warn(&fault{
			code: "Unchecked", cause: f.cause + "; but the live CRD may be hiding the data that settles this",
			cure: "migrate checks again under the bridge, and puts the live CRD back if it still holds",
		}, nameOf(object))
	}
	j.tally.count(0, result)
}
