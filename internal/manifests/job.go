package manifests

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/crdshift/crdshift/internal/migrate/rbac"
)

// The tools that a Job can be a hook of.
const (
	Helm   = "helm"
	ArgoCD = "argocd"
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
	for key := range hookAnnotations(o.Hook, "") {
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
	pod.Spec.Containers[0].Args = append(pod.Spec.Containers[0].Args, o.flags(b)...)
	if err := b.addConversion(&pod.Spec, o); err != nil {
		return nil, err
	}
	b.noteOperator(o)
	b.noteWebhookNamespaces(o)
	if o.AcceptOldWrites {
		b.Notes = append(b.Notes, "if the release applies the CRDs too, it has to ship those that crdshift expand prints: a plain one takes the stubs away")
	}
	job := &batchv1.Job{ObjectMeta: b.meta(b.Namespace, b.Name), Spec: batchv1.JobSpec{
		Template: pod,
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
	if o.Timeout > 0 {
		// This also ends the wait for a pod that never starts.
		job.Spec.ActiveDeadlineSeconds = new(int64((2*o.Timeout + timeToStart).Seconds()))
	}
	if o.Hook == "" {
		// A Job cannot be edited, so the next release's needs another name.
		sum := sha256.Sum256(fmt.Append(nil, digest, pod.String(), o.WebhookCA))
		job.Name += fmt.Sprintf("-%x", sum[:4])
	}
	for _, support := range b.objects {
		support.SetAnnotations(labels.Merge(support.GetAnnotations(), hookAnnotations(o.Hook, "-20")))
	}
	if err := b.addDependents(o); err != nil {
		return nil, err
	}
	job.Annotations = labels.Merge(job.Annotations, hookAnnotations(o.Hook, "-10"))
	b.add(job)
	return b, nil
}

func (o JobOptions) check() error {
	switch {
	case o.Hook != "" && o.Hook != Helm && o.Hook != ArgoCD:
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
	rules, err := rbac.Rules(needs)
	byNamespace := map[string][]rbacv1.PolicyRule{}
	for _, r := range append(rules, needs.Stop.OptionalRules(b.Namespace)...) {
		byNamespace[r.Namespace] = append(byNamespace[r.Namespace], r.PolicyRule)
	}
	return byNamespace, err
}

func (o JobOptions) flags(b *Bundle) []string {
	installation := b.Name
	if o.Hook == Helm {
		installation = releaseName
	}
	// A revert, or Helm's rollback, runs the Job of the release that it returns to.
	flags := []string{"--rollback-on-failure", "--allow-rollback", "--installation=" + installation, "--termination-log=" + corev1.TerminationMessagePathDefault}
	add := func(given bool, format string, args ...any) {
		if given {
			flags = append(flags, literal(fmt.Sprintf(format, args...)))
		}
	}
	// Helm cannot adopt a CRD under templates/ that the hook has created, and
	// on an upgrade does not create one under crds/.
	add(o.Hook == Helm, "%s", createCRDsFlag)
	add(o.Guard, "--guard")
	add(o.NoGuard, "--guard=false")
	add(!o.Guard && !o.NoGuard, "--guard=auto")
	add(o.DeleteMoved, "--delete-moved")
	add(o.AcceptOldWrites, "--accept-old-writes")
	for _, workload := range o.Stop {
		add(true, "--stop=%s", workload)
	}
	add(o.BypassWebhooks, "--bypass-webhooks")
	add(o.FixOwnerReferences, "--fix-owner-references")
	for _, resource := range o.OwnedResources {
		add(true, "--owned-resource=%s", resource)
	}
	add(o.WebhookService != "", "--webhook-service=%s", o.WebhookService)
	add(o.WebhookURL != "", "--webhook-url=%s", o.WebhookURL)
	add(o.WithoutWebhook, "--without-webhook")
	add(o.Timeout > 0, "--timeout=%s", o.Timeout)
	add(o.Settle > 0, "--settle=%s", o.Settle)
	add(o.Concurrency > 0, "--concurrency=%d", o.Concurrency)
	add(o.QPS > 0, "--qps=%g", o.QPS)
	return flags
}

// noteOperator is for the author, since it is the release's users who would meet the refusal.
func (b *Bundle) noteOperator(o JobOptions) {
	if len(o.Stop) == 0 && len(o.Migrations.Kinds()) > 0 {
		b.Notes = append(b.Notes, "the Job refuses to move fields under a running operator: pass --stop auto or --stop deployment/NAME, and set replicas in the operator's manifest")
	}
}
