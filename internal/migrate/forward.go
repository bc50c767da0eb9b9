package migrate

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/bridge"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/method"
	"github.com/crdshift/crdshift/internal/migrate/plan"
	"github.com/crdshift/crdshift/internal/migrate/webhookconfig"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/schema/history"
)

// forward is the direction of an upgrade.
type forward struct {
	facts  method.Facts
	target *plan.Target
	backup *journal.Run
	index  *journal.Index
	// origin is what the run began with.
	origin journal.Origin
	// pruning are the CRDs that may have stood since the run before.
	pruning []plan.ReturnedCRD
	// rejection is the API server's objection to the target, or nil.
	rejection error
	// recorded is the last record in the backup, or nil.
	recorded *journal.Record
	// mended is true once the backup holds an owner reference to this kind.
	mended    bool
	admission admissionChange
}

func (f *forward) decide(seen method.Observations) (method.Strategy, error) {
	f.facts.Observations = seen
	return method.Decide(f.facts)
}

func (f *forward) planner(s method.Strategy, run plan.Run) plan.Planner {
	return plan.Forward{Strategy: s, Facts: f.facts, Target: f.target, Run: run, Pruning: f.pruning}
}

func (f *forward) canDoWithoutWebhook(s method.Strategy) bool {
	return f.facts.CanDoWithoutWebhook(s)
}

func (f *forward) record(ctx context.Context, s method.Strategy, since string) error {
	record := s.Record(since)
	record.Origin = &f.origin
	if f.recorded != nil && sameRecord(f.recorded, record) {
		return nil
	}
	if _, err := f.backup.Add(ctx, journal.Part{Kind: journal.KindCRD, CRD: s.Target.Name, Record: record}); err != nil {
		return err
	}
	f.recorded = record
	return nil
}

func sameRecord(a, b *journal.Record) bool {
	sameText := func(x, y json.RawMessage) bool { return bytes.Equal(compact(x), compact(y)) }
	sameMigrations := a.Origin != nil && slices.EqualFunc(a.Origin.Migrations, b.Origin.Migrations, sameText)
	return sameMigrations && a.Converts == b.Converts && a.Hosted == b.Hosted && a.Loose == b.Loose && a.Since == b.Since && slices.Equal(a.Versions, b.Versions) &&
		slices.Equal(a.Written, b.Written) &&
		bridge.SameSpec(a.Target.Spec, b.Target.Spec)
}

// compact returns JSON as a backup holds it.
func compact(text json.RawMessage) []byte {
	data, _ := json.Marshal(text) // it is JSON
	return data
}

// A bridge takes whatever the webhook for old writes makes of one, so that can begin or end before the target is in, with no gap.
func (f *forward) beforeTarget(ctx context.Context) error {
	if f.recorded == nil || !f.recorded.Loose || f.admission.Is(f.admission.wanted) {
		return nil
	}
	if err := f.admission.Set(ctx, f.admission.wanted); err != nil {
		return err
	}
	return kube.Sleep(ctx, webhookconfig.Uptake)
}

func (f *forward) confirmed(ctx context.Context) error {
	return f.index.AddPart(ctx, journal.Part{Kind: journal.KindVerified})
}

// ownersInAPart keeps a part of the backup about as large as one of objects.
const ownersInAPart = 5000

func (f *forward) recordOwners(ctx context.Context, owned []journal.Owned) error {
	for chunk := range slices.Chunk(owned, ownersInAPart) {
		if _, err := f.backup.Add(ctx, journal.Part{Kind: journal.KindOwned, CRD: f.facts.Target.Name, Owned: chunk}); err != nil {
			return err
		}
		f.mended = true
	}
	return nil
}

func (f *forward) label(meta *metav1.ObjectMeta) {
	restoreInjectors(meta, f.facts.Old)
	delete(meta.Annotations, marks.ExpandedAnnotation) // unless the target has it
	for key, value := range f.facts.Target.Labels {
		metav1.SetMetaDataLabel(meta, key, value)
	}
	for key, value := range f.facts.Target.Annotations {
		metav1.SetMetaDataAnnotation(meta, key, value)
	}
}

func (*forward) isForced() bool { return false }

// newTarget returns a given CRD as it is to be installed. named and kind may be nil.
func newTarget(given *definition, named *apiextensionsv1.CustomResourceConversion, kind *engine.Kind) *definition {
	target := history.Shipped(given, kind)
	if len(target.Spec.Versions) > 1 && named != nil {
		target.Spec.Conversion = named
	}
	apiextensionsv1.SetDefaults_CustomResourceDefinitionSpec(&target.Spec)
	if bridge.HasWebhook(target.Spec) && target.Spec.Conversion.Webhook.ClientConfig.Service != nil {
		apiextensionsv1.SetDefaults_ServiceReference(target.Spec.Conversion.Webhook.ClientConfig.Service)
	}
	return target
}

// namedConversion returns the conversion that Webhook asks for, or nil. With
// Migrations, it is only for the kinds that they convert across versions.
func (r Request) namedConversion(c *definition) *apiextensionsv1.CustomResourceConversion {
	kind := r.Migrations.Kind(crd.GroupKind(c))
	converted := kind != nil && slices.ContainsFunc(kind.Migrations, func(m *engine.Migration) bool { return !m.Within() })
	if r.Webhook == nil || r.Migrations != nil && !converted {
		return nil
	}
	client := r.Webhook.DeepCopy()
	if client.URL != nil && strings.HasSuffix(*client.URL, marks.AdmitPath) && r.AcceptOldWrites {
		*client.URL = strings.TrimSuffix(*client.URL, marks.AdmitPath) + "/convert"
	}
	// The Service is the caller's, and the release's own CRD says what it includes.
	if shipped := history.Webhook(c); client.Service != nil && shipped != nil && shipped.Service != nil && shipped.Service.Path != nil {
		_, name, isAged := strings.Cut(*shipped.Service.Path, marks.IncludesPath)
		if isAged && !strings.Contains(*client.Service.Path, marks.IncludesPath) {
			*client.Service.Path += marks.IncludesPath + name
		}
	}
	return bridge.WebhookConversion(client)
}
