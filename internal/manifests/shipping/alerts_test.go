//go:build node

package shipping

import (
	"fmt"
	"testing"
)

// Each alert is tried on Prometheus' own evaluator, with series that should fire it and with healthy ones.
func TestEachAlertFiresOnlyForItsFault(t *testing.T) {
	p := newProject(t, "alerts", kept)
	p.sh(`crdshift manifests webhook -m migrations --crd new-crd.yaml --image $IMAGE --name hook --alerts |
		sed -n '/^kind: PrometheusRule/,$p' | sed '1,/^spec:/d' > rules.yaml`)
	const steady, rising = "0+0x90", "0+60x90"
	healthy := map[string]string{
		`up{job="hook"}`: "1+0x90",
		`crdshift_review_failures_total{job="hook",reason="denied"}`:      rising,
		`crdshift_review_failures_total{job="hook",reason="timeout"}`:     steady,
		`crdshift_review_duration_seconds_bucket{job="hook",le="1.6384"}`: rising,
		`crdshift_review_duration_seconds_bucket{job="hook",le="26.2"}`:   rising,
		`crdshift_review_duration_seconds_bucket{job="hook",le="+Inf"}`:   rising,
		`crdshift_stash_bytes_bucket{job="hook",le="131072"}`:             rising,
		`crdshift_stash_bytes_bucket{job="hook",le="262144"}`:             rising,
		`crdshift_stash_bytes_bucket{job="hook",le="+Inf"}`:               rising,
		`crdshift_stashes_ignored_total{job="hook"}`:                      steady,
		`crdshift_certificate_expiry_timestamp_seconds{job="hook"}`:       "9000000+0x90",
	}
	faults := map[string][2]string{
		"":                            {},
		"CrdshiftWebhookDown":         {`up{job="hook"}`, steady},
		"CrdshiftReviewsFailing":      {`crdshift_review_failures_total{job="hook",reason="timeout"}`, rising},
		"CrdshiftReviewsSlow":         {`crdshift_review_duration_seconds_bucket{job="hook",le="1.6384"}`, steady},
		"CrdshiftStashNearLimit":      {`crdshift_stash_bytes_bucket{job="hook",le="131072"}`, "0+59x90"},
		"CrdshiftStashIgnored":        {`crdshift_stashes_ignored_total{job="hook"}`, rising},
		"CrdshiftCertificateExpiring": {`crdshift_certificate_expiry_timestamp_seconds{job="hook"}`, "90000+0x90"},
	}
	tests := "rule_files: [rules.yaml]\ntests:\n"
	for alert, fault := range faults {
		tests += "- interval: 1m\n  input_series:\n"
		for series, values := range healthy {
			if series == fault[0] {
				values = fault[1]
			}
			tests += fmt.Sprintf("  - {series: '%s', values: '%s'}\n", series, values)
		}
		firing := ""
		if alert != "" {
			firing = fmt.Sprintf(`{labels: '{alertname="%s"}', value: 1}`, alert)
		}
		tests += fmt.Sprintf("  promql_expr_test: [{expr: 'count by (alertname) (ALERTS{alertstate=\"firing\"})', eval_time: 80m, exp_samples: [%s]}]\n", firing)
	}
	p.write("tests.yaml", "%s", tests)
	p.sh("promtool test rules tests.yaml")
}
