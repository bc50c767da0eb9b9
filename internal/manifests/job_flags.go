package manifests

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
)

// flagList holds arguments for a pod.
type flagList []string

func (f *flagList) add(given bool, format string, args ...any) {
	if given {
		*f = append(*f, literal(fmt.Sprintf(format, args...)))
	}
}

// flags returns those of migrate that the post hook has too.
func (o JobOptions) flags(b *Bundle) []string {
	flags := flagList{"--termination-log=" + corev1.TerminationMessagePathDefault}
	if o.Hook == Helm {
		var timeout string
		timeout, b.deadline = b.declareJobValues(o.Timeout)
		// Helm cannot adopt a CRD under templates/ that the hook has created, and
		// on an upgrade does not create one under crds/.
		createCRDs := b.chart.standIn(`--create-crds={{ not (empty (.Files.Glob "crds/**")) }}`)
		flags = append(flags, "--installation="+releaseName, createCRDs, timeout)
	} else {
		flags.add(true, "--installation=%s", b.Name)
		flags.add(o.Timeout > 0, "--timeout=%s", o.Timeout)
	}
	flags.add(o.Guard, "--guard")
	flags.add(o.NoGuard, "--guard=false")
	flags.add(!o.Guard && !o.NoGuard, "--guard=auto")
	flags.add(o.AcceptOldWrites, "--accept-old-writes")
	flags.add(o.BypassWebhooks, "--bypass-webhooks")
	flags.add(o.FixOwnerReferences, "--fix-owner-references")
	for _, resource := range o.OwnedResources {
		flags.add(true, "--owned-resource=%s", resource)
	}
	flags.add(o.WebhookService != "", "--webhook-service=%s", o.WebhookService)
	flags.add(o.WebhookURL != "", "--webhook-url=%s", o.WebhookURL)
	flags.add(o.Settle > 0, "--settle=%s", o.Settle)
	flags.add(o.Concurrency > 0, "--concurrency=%d", o.Concurrency)
	flags.add(o.QPS > 0, "--qps=%g", o.QPS)
	return flags
}

// upgradeFlags returns those of the Job that comes before the release.
func (o JobOptions) upgradeFlags() []string {
	// A revert, or Helm's rollback, runs the Job of the release that it returns to.
	flags := flagList{"--rollback-on-failure", "--allow-rollback"}
	flags.add(o.Hook != "", "--hook=pre")
	flags.add(o.DeleteMoved, "--delete-moved")
	flags.add(o.WithoutWebhook, "--without-webhook")
	for _, workload := range o.Stop {
		flags.add(true, "--stop=%s", workload)
	}
	return flags
}
