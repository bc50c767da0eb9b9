package manifests

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// alert is one rule. PODS, in its expression, stands for the labels of the webhook's series.
type alert struct{ name, expression, lasting, severity, summary string }

var alerts = []alert{{
	"CrdshiftWebhookDown", `absent(up{PODS} == 1)`, "5m", "critical",
	"No pod of the conversion webhook answers, so requests that need a conversion fail.",
}, {
	"CrdshiftReviewsFailing", `sum by (reason) (rate(crdshift_review_failures_total{PODS,reason!="denied"}[5m])) > 0`, "10m", "critical",
	"The conversion webhook fails requests. Its log names the objects.",
}, {
	"CrdshiftReviewsSlow", `histogram_quantile(0.99, sum by (le) (rate(crdshift_review_duration_seconds_bucket{PODS}[5m]))) > 5`, "15m", "warning",
	"Conversions take over 5 s, and the API server gives up after 30 s.",
}, {
	"CrdshiftStashNearLimit", `histogram_quantile(1, sum by (le) (rate(crdshift_stash_bytes_bucket{PODS}[1h]))) > 131072`, "0m", "warning",
	"An object's stash is over half of its limit of 256 KiB. Past that, the object cannot be read at another version.",
}, {
	"CrdshiftStashIgnored", `sum(increase(crdshift_stashes_ignored_total{PODS}[1h])) > 0`, "0m", "warning",
	"A stash was damaged or copied from another object, so its values are missing at the other version.",
}, {
	"CrdshiftCertificateExpiring", `min(crdshift_certificate_expiry_timestamp_seconds{PODS}) - time() < 7 * 86400`, "1h", "warning",
	"The conversion webhook's certificate expires within a week, and has not been renewed.",
}}

// addAlerts adds the Prometheus Operator's objects that scrape the webhook and alert on its metrics.
func (b *Bundle) addAlerts() {
	selector := map[string]any{}
	for key, value := range b.selector() {
		selector[key] = value
	}
	var rules []any
	for _, a := range alerts {
		rules = append(rules, map[string]any{
			"alert": a.name, "expr": strings.ReplaceAll(a.expression, "PODS", `job="`+b.Name+`"`), "for": a.lasting,
			"labels": map[string]any{"severity": a.severity}, "annotations": map[string]any{"summary": a.summary},
		})
	}
	b.add(
		b.monitoring("ServiceMonitor", map[string]any{"selector": map[string]any{"matchLabels": selector}, "endpoints": []any{map[string]any{"port": metricsPortName}}}),
		b.monitoring("PrometheusRule", map[string]any{"groups": []any{map[string]any{"name": b.Name, "rules": rules}}}),
	)
}

func (b *Bundle) monitoring(kind string, spec map[string]any) *unstructured.Unstructured {
	o := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "monitoring.coreos.com/v1", "kind": kind, "spec": spec}}
	meta := b.meta(b.Namespace, b.Name)
	o.SetNamespace(meta.Namespace)
	o.SetName(meta.Name)
	o.SetLabels(meta.Labels)
	o.SetAnnotations(meta.Annotations)
	return o
}
