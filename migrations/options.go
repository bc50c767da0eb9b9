package migrations

import (
	"errors"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/conversion"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate"
	"github.com/crdshift/crdshift/internal/migrate/rbac"
	"github.com/crdshift/crdshift/internal/migrate/run"
)

// Options describe a run. Rollback reads only those from Namespace to Progress, Stop, WaitForLock,
// OwnedResources, those about the guard, Run and Force. It takes the Migrations from
// the backup, and from Converter where that has none, or they call Go functions.
type Options struct {
	// CRDs are the ones to end up with.
	CRDs []*apiextensionsv1.CustomResourceDefinition
	// Converter holds the Migrations. Without it, objects are only checked and stored anew.
	Converter *conversion.Converter

	// Namespace holds the locks' Leases and the backup's Secrets. The default is "default".
	Namespace string
	// BackupDir keeps the backup in files, and not in Secrets.
	BackupDir string
	// Concurrency is the most writes in flight, by default 16. There are fewer
	// while the API server is slow.
	Concurrency int
	// QPS, if set, is the most requests a second that are made for single objects.
	QPS float64
	// Settle is the time that other API servers get to take up a changed CRD, after
	// the one in use has. Without it, one of them could prune a write by the earlier
	// schema. The default is two seconds, which a cluster that shows itself to have one API
	// server is mostly spared. A negative value means none.
	Settle time.Duration
	// BypassWebhooks exempts this client's user from the admission webhooks and policies of the
	// migrated kinds while the run lasts. It prevents "failed calling webhook".
	BypassWebhooks bool
	// Sample adds CRDReport.Sample, which holds the values of one object.
	Sample bool
	// Progress, if set, is called as work goes on, never twice at once.
	Progress func(Progress)

	// SkipMissingCRDs leaves a CRD that is not installed for its release to create,
	// unless an emit step needs it. Helm cannot adopt one that its hook has made.
	SkipMissingCRDs bool
	// HelmTemplates names the CRDs that the release has under a chart's templates/, for the warnings about Helm.
	HelmTemplates []string
	// Stop names operators to scale to zero first, as [NAMESPACE/]deployment/NAME
	// or the same with statefulset. "auto" stands for those that the run finds, and "none" says that those
	// are safe. Without either, it refuses to change the shape of objects under an operator that is not named.
	Stop []string
	// FixOwnerReferences insists that no owner reference is left at a version which is not served,
	// where the garbage collector cannot follow it. Without it, a run mends the references to
	// the kinds that lose a version, and only warns of an API that fails to answer.
	FixOwnerReferences bool
	// OwnedResources are where dependents are looked for. The default is everywhere, and the resource
	// "none" says that there are none. A run that takes a version away refuses if it may not look.
	OwnedResources []schema.GroupResource
	// RollbackOnFailure undoes a run that does not finish, even if its context has ended, unless the cause of that is ErrTerminated.
	RollbackOnFailure bool
	// WithoutWebhook converts across versions here, although there is a conversion
	// webhook. Clients at every version read the new shape meanwhile.
	WithoutWebhook bool
	// WebhookService or WebhookURL, if set, becomes the conversion webhook of the CRDs that need
	// one. With HostWebhook, it is only how the API server reaches that.
	WebhookService *apiextensionsv1.ServiceReference
	WebhookURL     string
	// WebhookCA holds, in PEM, the CAs of such a webhook, unless something injects them.
	WebhookCA []byte
	// HostWebhook is a host:port on which the run serves the conversion itself, for the CRDs that
	// have no webhook at work. Each version then shows its own shape throughout. It is off the CRDs again
	// at the end. A rollback does not use it.
	HostWebhook string
	// WaitForLock waits, for as long as the context lasts, while another run is at work on one
	// of the CRDs, and then does what is left. It prevents a LockedError in the second replica
	// of an operator.
	WaitForLock bool
	// The guard is an admission policy that refuses what would lose the migrated values, such as the old CRD that a
	// GitOps tool puts back. A run with a Converter leaves one wherever the cluster and the user allow it.
	// GuardIfPossible does so with no Converter too, Guard fails where there can be none, and NoGuard removes it.
	Guard, GuardIfPossible, NoGuard bool
	// AllowRollback first undoes the runs that have led away from CRDs and Converter, if those are
	// an earlier release's. Report.Undone names them. It is for a hook that Helm's rollback runs.
	AllowRollback bool
	// Installation names, within Namespace, the installation that this run upgrades, such as a Helm release.
	// AllowRollback then undoes only that installation's runs. Unless Stop is set, the run stops the operators in
	// Namespace that would erase values. It comes before the rest of the release, so it counts on no webhook of that.
	Installation string
	// Hook, with Installation, is PreHook for a run before the release is applied, and PostHook for one after that. Where
	// the release brings a conversion webhook and keeps every version, the first ends as Deferred and the second rewrites
	// the objects. The second also starts an operator that the release has left stopped.
	Hook Hook
	// AcceptOldWrites ends with CRDs that still take the shapes from before the Migrations within a version,
	// and has the webhook at WebhookService or WebhookURL convert such writes. It prevents an unconverted manifest
	// from being refused or pruned. A later run without it contracts the CRDs.
	AcceptOldWrites bool
	// DeleteMoved deletes the originals of the objects that move to another group or kind, once their copies
	// are like them. No finalizer of theirs is run, and no dependent is collected.
	DeleteMoved bool

	// Run makes Rollback go back to before the run of that ID, also if others have changed a CRD since.
	Run string
	// Force makes Rollback back up and drop the values that have no way back.
	Force bool
}

// Hook says where a run stands in a release.
type Hook string

// The values of Options.Hook.
const (
	PreHook  = Hook(migrate.PreHook)
	PostHook = Hook(migrate.PostHook)
)

// ErrTerminated is a cause for context.WithCancelCause. It ends a run with no rollback, for the next process to resume.
var ErrTerminated = migrate.ErrTerminated

// Progress is how far a run has got.
type Progress struct {
	// Phase is one of the Phase constants.
	Phase string
	CRD   string
	// Done counts objects. Total is zero where it is not known.
	Done, Total int
	// For says, with PhaseWait, what the run is waiting for.
	For string
}

// The values of Progress.Phase. A rollback has PhaseRollback in place of PhaseRewrite.
const (
	PhaseCheck    = migrate.PhaseCheck
	PhaseBridge   = migrate.PhaseBridge
	PhaseRewrite  = migrate.PhaseRewrite
	PhaseVerify   = migrate.PhaseVerify
	PhaseFinish   = migrate.PhaseFinish
	PhaseRollback = migrate.PhaseRollback
	// PhaseMove counts the objects that go to another group or kind. Its CRD is the one that they leave.
	PhaseMove = migrate.PhaseMove
	// PhaseWait has no CRD, and Progress.For.
	PhaseWait = migrate.PhaseWait
)

func (o Options) forRollback() (r migrate.Request, err error) {
	r = migrate.Request{BypassWebhooks: o.BypassWebhooks, Sample: o.Sample, WaitForLock: o.WaitForLock, OwnedResources: o.OwnedResources, Migrations: (*engine.Set)(o.Converter)}
	if o.Progress != nil {
		r.Progress = func(p migrate.Progress) { o.Progress(Progress(p)) }
	}
	r.Settings, err = run.Settings{Namespace: o.Namespace, BackupDir: o.BackupDir, Concurrency: o.Concurrency, QPS: o.QPS, Settle: kube.Settle(o.Settle)}.WithDefaults()
	if err == nil && o.HostWebhook != "" {
		r.Settings.Host, err = o.hostAddress()
	}
	if err != nil {
		return r, err
	}
	if r.Stop, err = rbac.ParseStop(o.Stop, r.Settings.Namespace); err != nil {
		return r, err
	}
	r.Guard, err = o.guardMode()
	return r, err
}

func (o Options) guardMode() (migrate.GuardMode, error) {
	switch {
	case o.NoGuard && (o.Guard || o.GuardIfPossible):
		return 0, errors.New("NoGuard contradicts Guard and GuardIfPossible")
	case o.NoGuard:
		return migrate.GuardOff, nil
	case o.Guard:
		return migrate.GuardRequired, nil
	case o.GuardIfPossible:
		return migrate.GuardIfPossible, nil
	}
	return migrate.GuardByDefault, nil
}

func (o Options) forUpgrade() (migrate.Request, error) {
	r, err := o.forRollback()
	if err != nil {
		return r, err
	}
	r.CRDs, r.SkipMissingCRDs, r.AllowRollback = o.CRDs, o.SkipMissingCRDs, o.AllowRollback
	r.DeleteMoved, r.HelmTemplates, r.Installation = o.DeleteMoved, o.HelmTemplates, o.Installation
	if r.Hook = migrate.Hook(o.Hook); o.Hook != "" && (o.Installation == "" || o.Hook != PreHook && o.Hook != PostHook) {
		return r, errors.New("--hook is pre or post, and needs --installation")
	}
	r.FixOwnerReferences, r.RollbackOnFailure, r.WithoutWebhook = o.FixOwnerReferences, o.RollbackOnFailure, o.WithoutWebhook
	if o.HostWebhook == "" {
		if r.Webhook, err = o.webhookClient(); err != nil {
			return r, err
		}
	}
	if r.AcceptOldWrites = o.AcceptOldWrites; o.AcceptOldWrites && (r.Webhook == nil || o.Converter == nil) {
		return r, errors.New("--accept-old-writes needs the Migrations, and a webhook that outlasts the run: pass -m, and --webhook-service or --webhook-url without --host-webhook")
	}
	return r, nil
}
