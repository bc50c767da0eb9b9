package manifests

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/rbac"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/schema/history"
)

// helmTimeout leaves a run as long again to roll back, within Helm's default of
// five minutes. After that Helm deletes the Job's permissions.
const helmTimeout = 2 * time.Minute

// timeToStart is what a deadline allows for scheduling the pod and pulling its image.
const timeToStart = 50 * time.Second

// jobLimits let the pod into a namespace with a quota.
var jobLimits = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2"), corev1.ResourceMemory: resource.MustParse("1Gi")}

// JobOptions configure Job. Those without a comment are flags of migrate.
type JobOptions struct {
	Options
	// Hook is Helm, ArgoCD or empty.
	Hook string
	// Plurals are KIND.GROUP=PLURAL, for emitted kinds that are neither in CRDs nor built in.
	Plurals []string
	// HostWebhook has the Job's pod serve the conversion, behind a Service of its own.
	HostWebhook bool
	// WebhookCA is the contents of migrate's --webhook-ca.
	WebhookCA []byte

	Stop               []string
	BypassWebhooks     bool
	Guard, NoGuard     bool
	DeleteMoved        bool
	FixOwnerReferences bool
	OwnedResources     []string
	WebhookService     string
	WebhookURL         string
	WithoutWebhook     bool
	Timeout            time.Duration
	Settle             time.Duration
	Concurrency        int
	QPS                float64
}

// Job returns a Job that runs migrate once, and all that goes with it.
func Job(o JobOptions) (*Bundle, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	if o.Hook == Helm {
		o.Helm = true
		if o.Timeout == 0 {
			o.Timeout = helmTimeout
		}
	}
	o.defaultLimits = jobLimits
	b, err := newBundle(o.Options, "migrate")
	if err != nil {
		return nil, err
	}
	hook := hookSyntaxes[o.Hook]
	for key := range hook.lastingAnnotations() {
		if _, given := b.custom.annotations[key]; given {
			return nil, fmt.Errorf("--annotation %s: --hook sets that", key)
		}
	}
	rules, err := o.rules(b)
	if err != nil {
		return nil, err
	}
	b.addAccount(rules)

	// With no --namespace it works in the pod's own, which kustomize may change.
	pod := b.pod("migrate")
	optOutOfMeshes(&pod.ObjectMeta)
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	pod.Spec.TerminationGracePeriodSeconds = new(int64(300)) // to roll back
	digest, err := b.addFiles(&pod.Spec)
	if err != nil {
		return nil, err
	}
	if o.WebhookCA != nil {
		if err := b.mountCA(&pod.Spec, o.WebhookCA); err != nil {
			return nil, err
		}
	}
	pod.Spec.Containers[0].Args = append(pod.Spec.Containers[0].Args, o.flags(b)...)
	job := b.job(b.Name, pod, o.Timeout, o.upgradeFlags())
	if o.HostWebhook {
		b.hostWebhook(&job.Spec.Template.Spec.Containers[0])
	}
	b.noteOperator(o)
	b.noteMissingStamps()
	b.noteWebhookNamespaces(o)
	if o.AcceptOldWrites {
		b.Notes = append(b.Notes, "if the release applies the CRDs too, it has to ship those that crdshift expand prints: a plain one takes the stubs away")
	}
	for _, support := range b.objects {
		support.SetAnnotations(labels.Merge(support.GetAnnotations(), hook.annotations(supportOrder, hook.pre, hook.post)))
	}
	if err := b.addDependents(o); err != nil {
		return nil, err
	}
	b.add(job)
	if o.Hook == "" {
		// A Job cannot be edited, so the next release's needs another name.
		sum := sha256.Sum256(fmt.Append(nil, digest, job.Spec.Template.String(), o.WebhookCA))
		job.Name += fmt.Sprintf("-%x", sum[:4])
		return b, nil
	}
	after := b.job(b.Name+"-after", pod, o.Timeout, []string{"--hook=post", "--stop=none"})
	job.Annotations = labels.Merge(job.Annotations, hook.annotations(jobOrder, hook.pre))
	after.Annotations = labels.Merge(after.Annotations, hook.annotations(jobOrder, hook.post))
	b.add(after)
	return b, nil
}

// job returns one that runs a pod with more flags.
func (b *Bundle) job(name string, pod corev1.PodTemplateSpec, timeout time.Duration, flags []string) *batchv1.Job {
	job := &batchv1.Job{ObjectMeta: b.meta(b.Namespace, name), Spec: batchv1.JobSpec{
		Template: *pod.DeepCopy(),
		// A pod that was killed or evicted is tried again, and resumes. A refusal is final.
		BackoffLimit: new(int32(3)),
		// With this, a pod is replaced only once it has ended, so the Service never leads to two.
		PodFailurePolicy: &batchv1.PodFailurePolicy{Rules: []batchv1.PodFailurePolicyRule{{
			Action:          batchv1.PodFailurePolicyActionCount,
			OnPodConditions: []batchv1.PodFailurePolicyOnPodConditionsPattern{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue}},
		}, {
			Action:      batchv1.PodFailurePolicyActionFailJob,
			OnExitCodes: &batchv1.PodFailurePolicyOnExitCodesRequirement{Operator: batchv1.PodFailurePolicyOnExitCodesOpIn, Values: []int32{1, 2}},
		}}},
	}}
	container := &job.Spec.Template.Spec.Containers[0]
	container.Args = append(container.Args, flags...)
	if timeout > 0 {
		// This also ends the wait for a pod that never starts.
		job.Spec.ActiveDeadlineSeconds = new(int64((2*timeout + timeToStart).Seconds()))
	}
	var names []string
	for _, c := range b.CRDs {
		names = append(names, c.Name)
	}
	metav1.SetMetaDataAnnotation(&job.ObjectMeta, marks.JobCRDsAnnotation, strings.Join(names, " "))
	return job
}

func (o JobOptions) check() error {
	switch {
	case o.Hook != "" && hookSyntaxes[o.Hook] == hookSyntax{}:
		return fmt.Errorf("--hook %q: use %s or %s", o.Hook, Helm, ArgoCD)
	case o.FixOwnerReferences && len(o.OwnedResources) == 0:
		return errors.New("--fix-owner-references needs --owned-resource, so that the Job needs no wildcard: name what the operator creates, such as --owned-resource statefulsets.apps")
	case o.Timeout < 0 || o.Settle < 0 || o.Concurrency < 0 || o.QPS < 0:
		return errors.New("--timeout, --settle, --concurrency and --qps cannot be negative")
	}
	return o.checkConversion()
}

func (o JobOptions) rules(b *Bundle) (map[string][]rbacv1.PolicyRule, error) {
	plurals, err := rbac.ParsePlurals(o.Plurals)
	if err != nil {
		return nil, err
	}
	needs := rbac.Needs{
		CRDs: o.CRDs, Migrations: o.Migrations, Plurals: plurals, Namespace: b.Namespace, BypassWebhooks: o.BypassWebhooks, Rollback: true, Guard: !o.NoGuard,
		AcceptOldWrites: o.AcceptOldWrites,
	}
	if needs.Moves, err = rbac.MovesOf(needs); err != nil {
		return nil, err
	}
	if needs.DeleteMoved = o.DeleteMoved; o.DeleteMoved && len(needs.Moves) == 0 {
		return nil, errors.New("--delete-moved needs a Migration with toGroup or toKind that leads to one of the CRDs")
	}
	if o.HostWebhook {
		needs.HostService = b.Name
	}
	if needs.Stop, err = rbac.ParseStop(o.Stop, b.Namespace); err != nil {
		return nil, err
	}
	// With no --stop, the Job stops the operators in its namespace where it has to.
	needs.Stop.Auto = needs.Stop.Auto || len(o.Stop) == 0
	rules, err := rbac.Rules(needs)
	byNamespace := map[string][]rbacv1.PolicyRule{}
	for _, r := range append(rules, needs.Stop.OptionalRules(b.Namespace)...) {
		byNamespace[r.Namespace] = append(byNamespace[r.Namespace], r.PolicyRule)
	}
	return byNamespace, err
}

// noteOperator is for the author of a release with no post hook.
func (b *Bundle) noteOperator(o JobOptions) {
	if o.Hook == "" && !slices.Contains(o.Stop, "none") && len(o.Migrations.Kinds()) > 0 {
		b.Notes = append(b.Notes, "the Job stops the operator while it moves fields: apply the release after it, and set replicas in the operator's manifest")
	}
}

// noteMissingStamps names the CRDs that the guard could not keep from being applied before their Job.
func (b *Bundle) noteMissingStamps() {
	for _, c := range b.CRDs {
		includes := history.Shipped(c, b.Migrations.Kind(crd.GroupKind(c))).Annotations[marks.IncludesAnnotation]
		if includes != c.Annotations[marks.IncludesAnnotation] {
			b.Notes = append(b.Notes, fmt.Sprintf("ship %s with the annotation `%s: %s`, as crdshift generate does: the guard then refuses it until this Job has run",
				c.Name, marks.IncludesAnnotation, includes))
		}
	}
}
