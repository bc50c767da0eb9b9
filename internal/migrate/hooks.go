package migrate

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/bridge"
	"github.com/crdshift/crdshift/internal/migrate/install"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/method"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/schema/history"
)

// Under Helm and Argo CD, one Job runs before the release is applied and another after it. The first does the whole
// run, unless the release brings a conversion webhook. Then it only checks the objects and installs the CRDs, and
// the second resumes the run through that webhook.

// Hook says where a run stands in a release. It is empty for a run that is no hook.
type Hook string

// The hooks.
const (
	PreHook  Hook = "pre"
	PostHook Hook = "post"
)

// releaseWebhookTime bounds the wait for the release's webhook, whose image has to be pulled.
const releaseWebhookTime = 5 * time.Minute

// asReleased returns a hook's CRD with what a chart's template fills in, such as the namespace of the webhook.
// The hook carries those as they were rendered for its author. live may be nil.
func (r Request) asReleased(given, live *definition) *definition {
	if r.Hook == "" || live == nil {
		return given
	}
	isTemplate := r.SkipMissingCRDs || live.Annotations[marks.HelmReleaseAnnotation] != ""
	if !isTemplate {
		return given
	}
	c := given.DeepCopy()
	keepLiveValues(c.Labels, live.Labels)
	keepLiveValues(c.Annotations, live.Annotations)
	webhook, liveWebhook := history.Webhook(c), history.Webhook(live)
	switch {
	case webhook == nil || webhook.Service == nil:
	case bridge.HasLastingWebhook(live.Spec) && liveWebhook.Service != nil:
		webhook.Service.Namespace, webhook.Service.Name = liveWebhook.Service.Namespace, liveWebhook.Service.Name
	default:
		webhook.Service.Namespace = r.Settings.Namespace
	}
	return c
}

func keepLiveValues(given, live map[string]string) {
	for key := range given {
		if value, isSet := live[key]; isSet && !strings.HasPrefix(key, "crdshift.dev/") {
			given[key] = value
		}
	}
}

// chooseToDefer leaves the objects to the post hook, if a CRD needs the release's webhook and no CRD needs more than to be installed.
func (m *upgrade) chooseToDefer() error {
	if m.request.Hook != PreHook || len(m.moves.Moves) > 0 || m.request.AcceptOldWrites {
		return nil
	}
	needsWebhook := false
	for _, f := range m.forwards {
		needs, canWait, err := f.facts.ReleaseWebhook(m.schemas)
		if err != nil || !canWait {
			return err
		}
		needsWebhook = needsWebhook || needs
	}
	if !needsWebhook {
		return nil
	}
	for _, f := range m.forwards {
		f.facts.BeforeRelease = false // the objects are rewritten after it
		f.facts.Deferred = true
		f.origin.Deferred = true
	}
	return nil
}

// defers reports whether the post hook is to rewrite the objects.
func (m *upgrade) defers() bool {
	return slices.ContainsFunc(m.upgrades, func(u *crdUpgrade) bool { return m.forwards[u].facts.Deferred })
}

// installForRelease installs the targets, and leaves the run unfinished. No object is written, and no version goes.
func (m *upgrade) installForRelease(ctx context.Context) error {
	if err := m.problems(); err != nil {
		return err
	}
	return kube.EachCRD(m.active(), func(u *crdUpgrade) error {
		m.progress.count(PhaseFinish, u.crd.Name, 0, 0)
		if err := u.crd.Install(ctx, install.Target, u.strategy.TargetSpec(u.crd.Live()), u.direction.label); err != nil {
			return err
		}
		return u.crd.Pause(ctx, m.forwards[u].facts.Old)
	})
}

// afterRelease is the post hook.
func (m *upgrade) afterRelease(ctx context.Context) error {
	if m.resumed != nil || m.request.AcceptOldWrites {
		if err := inOrder(ctx, m.checkReleasedCRDs, m.awaitWebhooks, m.checkAndRun); err != nil {
			return err
		}
	}
	return m.startOperators(ctx)
}

// checkReleasedCRDs keeps a hook that was generated from other CRDs from replacing those of the release.
func (m *upgrade) checkReleasedCRDs(context.Context) error {
	for _, u := range m.upgrades {
		live, target := u.crd.Live(), m.forwards[u].facts.Target
		if live != nil && !method.IsBridge(live) && !bridge.SameSchemas(crd.Contracted(live), crd.Contracted(target)) {
			u.notes.Fail(problem.New(problem.CRDRejected, "the release has installed another CRD than its hook carries").
				WithCure("generate the hook again from the release's CRDs, and upgrade again"))
		}
	}
	return m.problems()
}

// awaitWebhooks waits until each CRD can be listed at all its versions.
func (m *upgrade) awaitWebhooks(ctx context.Context) error {
	limited, cancel := context.WithTimeout(ctx, releaseWebhookTime)
	defer cancel()
	converted := only(m.upgrades, func(u *crdUpgrade) bool { return u.crd.Live() != nil && bridge.HasLastingWebhook(u.crd.Live().Spec) })
	return kube.EachCRD(converted, func(u *crdUpgrade) error {
		var refusal error
		for {
			err := u.listAtEachVersion(limited)
			if err == nil {
				return nil
			}
			m.progress.wait("the conversion webhook of " + u.crd.Name)
			if refusal == nil || limited.Err() == nil {
				refusal = err
			}
			if kube.Sleep(limited, time.Second) != nil {
				return fmt.Errorf("the release's conversion webhook for %s has not answered, so no object was rewritten: %w: %w", u.crd.Name, refusal, context.Cause(limited))
			}
		}
	})
}

func (u *crdUpgrade) listAtEachVersion(ctx context.Context) error {
	for _, version := range crd.ServedVersions(u.crd.Live()) {
		if _, err := u.crd.Endpoint(version).Now(ctx); err != nil {
			return err
		}
	}
	return nil
}
