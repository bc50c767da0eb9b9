package migrate

import (
	"errors"
	"fmt"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/migrate/rbac"
	"github.com/crdshift/crdshift/internal/migrate/run"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// Request is what a caller asks for. migrations.Options explains it. A rollback reads only
// the first group of fields, and the Migrations.
type Request struct {
	Settings       run.Settings
	Progress       func(Progress)
	BypassWebhooks bool
	Sample         bool
	WaitForLock    bool
	OwnedResources []schema.GroupResource
	Stop           rbac.Stop
	Guard          GuardMode
	// Installation is its name in Settings.Namespace, or empty.
	Installation string
	Hook         Hook

	CRDs               []*definition
	Migrations         *engine.Set
	SkipMissingCRDs    bool
	HelmTemplates      []string
	FixOwnerReferences bool
	RollbackOnFailure  bool
	WithoutWebhook     bool
	AllowRollback      bool
	DeleteMoved        bool
	AcceptOldWrites    bool
	// Webhook is the lasting one that the caller names, or nil.
	Webhook *apiextensionsv1.WebhookClientConfig
}

// installationID returns the installation as a journal names it, or "" if there is none.
func (r Request) installationID() string {
	if r.Installation == "" {
		return ""
	}
	return r.Settings.Namespace + "/" + r.Installation
}

// GuardMode says when a run leaves a guard.
type GuardMode int

// The modes. By default, a run leaves one if it has Migrations or finds one, and the cluster and the user allow it.
const (
	GuardByDefault GuardMode = iota
	GuardIfPossible
	GuardRequired
	GuardOff
)

// Back is what a caller asks of a rollback.
type Back struct {
	// Run is the oldest to undo. The default is the last one.
	Run   string
	Force bool
}

// schemas returns those of the CRDs, or what is wrong with the request for an upgrade.
func (r Request) schemas() (*crd.Schemas, error) {
	if len(r.CRDs) == 0 {
		return nil, errors.New("no CRD is given")
	}
	for i, target := range r.CRDs {
		if crd.StorageVersion(target) == "" || slices.ContainsFunc(r.CRDs[:i], func(c *definition) bool { return c.Name == target.Name }) {
			return nil, fmt.Errorf("CRD %s is given twice, or has no storage version", target.Name)
		}
	}
	unused, moves := r.unusedKinds(), r.Migrations.Moves()
	isUsed := len(unused) < len(r.Migrations.Kinds()) || slices.ContainsFunc(moves, func(m *engine.Migration) bool { return r.destinationOf(m.GroupKind) != nil })
	switch {
	case r.DeleteMoved && len(moves) == 0:
		return nil, errors.New("--delete-moved needs a Migration with toGroup or toKind")
	case isUsed:
	case len(unused) > 0:
		return nil, fmt.Errorf("%s: the Migration is for %s, which is none of the given CRDs", unused[0].Migrations[0].Position, unused[0].GroupKind)
	case len(moves) > 0:
		return nil, fmt.Errorf("%s: the move leads to %s, which is none of the given CRDs", moves[0].Position, moves[0].Destination)
	}
	return crd.NewSchemas(r.CRDs)
}

// unusedKinds returns those that have Migrations, and neither a CRD nor a move to one.
func (r Request) unusedKinds() []*engine.Kind {
	return slices.DeleteFunc(slices.Clone(r.Migrations.Kinds()), func(kind *engine.Kind) bool {
		return crd.Find(r.CRDs, kind.GroupKind) != nil || r.destinationOf(kind.GroupKind) != nil
	})
}
