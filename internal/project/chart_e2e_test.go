//go:build e2e

package project

import (
	"strings"
	"testing"
)

// It needs helm, which comes with the full server's programs.
func TestAChartWithTemplatedCRDs(t *testing.T) {
	template := func(text string) string {
		labelled := strings.Replace(text, "metadata:\n", "metadata:\n  labels:\n    instance: {{ .Release.Name }}\n", 1)
		return "{{- if .Values.crds }}\n" + labelled + "{{- end }}\n"
	}
	const file = "chart/templates/crd.yaml"
	r := newRepository(t, map[string]string{
		"chart/Chart.yaml": "apiVersion: v2\nname: op\nversion: 1.0.0\n", "chart/values.yaml": "crds: true\n", file: template(widgets(hostName)),
	})
	r.run("crdshift init --image i && cat crdshift.yaml", 0, "helm: {flags: []}")
	r.release("v1.0.0")
	r.edit(file, hostName, hostname)
	r.run("crdshift check", 1, "FieldRemoved: widgets.example.com v1 (chart/templates/crd.yaml:8)")
	r.run("crdshift generate", 1, "drafted")
	r.confirmTodos()
	r.release("v1.1.0")
	r.run("helm template chart", 0, `crdshift.dev/includes: "widget-v1-`, "kind: Job")

	r.write(file, template(widgets(hostname, hostname)+strings.Replace(webhook, "namespace: op", "namespace: {{ .Release.Namespace }}", 1)))
	r.write("crdshift.yaml", r.read("crdshift.yaml")+"conversion: crdshift\n")
	r.run("crdshift generate", 2, "depends on the release's name or namespace")
	r.edit("crdshift.yaml", "flags: []", "flags: [--namespace=op]")
	r.release("v2.0.0")
	r.run("helm template chart", 0, `path: "/convert/includes/widget-v1-to-v2"`)
}
