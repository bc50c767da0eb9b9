package manifests

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// In a chart, the values under the key crdshift are the user's. None has to be set: the flags give the defaults.

const defaultImageValue = "crdshift.image"

// declareValues defines the variables that the pods use. $memory is the limit in bytes, or 0.
func (b *Bundle) declareValues() {
	b.chart.header = append(b.chart.header,
		`$values := .Values.crdshift | default dict`,
		fmt.Sprintf(`$resources := $values.resources | default (fromJson %s)`, quotedJSON(b.custom.resources)),
		`$limit := dig "limits" "memory" "0" $resources | toString`,
		`$units := dict "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824`,
		`$unit := regexFind "[A-Za-z]*$" $limit`,
		`$memory := mulf (trimSuffix $unit $limit) (get $units $unit)`,
	)
}

// declareJobValues adds those of the Jobs alone, and returns the flag and the deadline that go by the timeout.
func (b *Bundle) declareJobValues(timeout time.Duration) (flag, deadline string) {
	b.chart.header = append(b.chart.header,
		fmt.Sprintf(`$timeout := $values.timeout | default %q | toString`, timeout),
		`$start := toDate "2006" "2000"`,
		`$seconds := sub (mustDateModify $timeout $start | unixEpoch) (unixEpoch $start)`,
		`if ne (toString $values.enabled) "false"`,
	)
	b.chart.footer = append(b.chart.footer, "end")
	return b.chart.standIn(`--timeout={{ $timeout }}`), b.chart.standIn(`{{ add (mul 2 $seconds) %.0f }}`, timeToStart.Seconds())
}

// openToValues rewrites the fields of an object, if that has a pod.
func (b *Bundle) openToValues(o object, fields map[string]any) {
	switch workload := o.(type) {
	case *appsv1.Deployment:
		b.useValues(fields, workload.Spec.Template)
	case *batchv1.Job:
		b.useValues(fields, workload.Spec.Template)
		fields["spec"].(map[string]any)["activeDeadlineSeconds"] = b.deadline
	}
}

// useValues rewrites the fields of a workload whose pod is made from template.
func (b *Bundle) useValues(fields map[string]any, template corev1.PodTemplateSpec) {
	pod := fields["spec"].(map[string]any)["template"].(map[string]any)
	set := func(text string, path ...string) {
		_ = unstructured.SetNestedField(pod, b.chart.standIn("{{ %s | toJson }}", text), path...) // the parents are objects
	}
	overlay := func(key string, defaults map[string]string) string {
		return fmt.Sprintf("mergeOverwrite (fromJson %s) ($values.%s | default dict)", quotedJSON(orEmpty(defaults)), key)
	}
	set(fmt.Sprintf("%s (fromJson %s)", overlay("podLabels", template.Labels), quotedJSON(b.selector())), "metadata", "labels")
	set(overlay("podAnnotations", template.Annotations), "metadata", "annotations")
	set(overlay("nodeSelector", template.Spec.NodeSelector), "spec", "nodeSelector")
	set(orDefault("tolerations", template.Spec.Tolerations), "spec", "tolerations")
	set(orDefault("imagePullSecrets", template.Spec.ImagePullSecrets), "spec", "imagePullSecrets")

	container := pod["spec"].(map[string]any)["containers"].([]any)[0].(map[string]any)
	keys := `"` + strings.ReplaceAll(cmp.Or(b.ImageValue, defaultImageValue), ".", `" "`) + `"`
	container["image"] = b.chart.standIn(`{{ dig %s "" (set (deepCopy .Values.AsMap) "crdshift" $values) | default %q | quote }}`, keys, b.Image)
	container["resources"] = b.chart.standIn("{{ toJson $resources }}")
}

func orEmpty(pairs map[string]string) map[string]string {
	if pairs == nil {
		return map[string]string{}
	}
	return pairs
}

func orDefault[T any](key string, defaults []T) string {
	return fmt.Sprintf("$values.%s | default (fromJsonArray %s)", key, quotedJSON(append([]T{}, defaults...)))
}

// memoryTarget returns the value of GOMEMLIMIT, or "". Go collects garbage harder from there on, and the
// rest of the limit is for the program's code and stacks.
func (b *Bundle) memoryTarget() string {
	if b.Helm {
		return b.chart.standIn(`{{ if $memory }}{{ divf (mulf $memory 0.7) 1024 | int64 }}KiB{{ else }}"off"{{ end }}`)
	}
	if limit, limited := b.custom.resources.Limits[corev1.ResourceMemory]; limited {
		return fmt.Sprintf("%dKiB", limit.Value()*7/10/1024)
	}
	return ""
}
