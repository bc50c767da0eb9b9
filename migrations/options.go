package migrations

import (
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/conversion"
)

// Options describe a run. Rollback reads only those from Namespace to Progress.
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
	// schema. The default is two seconds, and a negative value means none.
	Settle time.Duration
	// BypassWebhooks exempts this client's user from the admission webhooks of the
	// migrated kinds while the run lasts. It prevents "failed calling webhook".
	BypassWebhooks bool
	// Progress, if set, is called as work goes on, never twice at once.
	Progress func(Progress)

	// SkipMissingCRDs leaves a CRD that is not installed for its release to create,
	// unless an emit step needs it. Helm cannot adopt one that its hook has made.
	SkipMissingCRDs bool
	// Stop names operators to scale to zero first, as [NAMESPACE/]deployment/NAME
	// or the same with statefulset.
	Stop []string
	// FixOwnerReferences points other objects' owner references away from versions
	// that are no longer served, which the garbage collector cannot follow.
	FixOwnerReferences bool
	// OwnedResources are where it looks. The default is everywhere.
	OwnedResources []schema.GroupResource
	// RollbackOnFailure undoes a run that does not finish, even if its context has ended.
	RollbackOnFailure bool
	// WithoutWebhook converts across versions here, although there is a conversion
	// webhook. The kind is not served while that lasts.
	WithoutWebhook bool
	// WebhookService, if set, becomes the conversion webhook of the CRDs that need one.
	WebhookService *apiextensionsv1.ServiceReference
}

// Progress is how far a run has got.
type Progress struct {
	// Phase is check, bridge, rewrite, verify, finish or rollback.
	Phase string
	CRD   string
	// Done counts objects. Total is zero where it is not known.
	Done, Total int
}

const (
	defaultConcurrency = 16
	defaultSettle      = 2 * time.Second
)
