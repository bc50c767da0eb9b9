package manifests

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Custom fits the objects to a cluster's own rules. Its fields are the texts of flags.
type Custom struct {
	// Labels and Annotations are KEY=VALUE, for every object and pod.
	Labels, Annotations []string
	// NodeSelector is KEY=VALUE.
	NodeSelector []string
	// Tolerations are KEY[=VALUE][:EFFECT], as kubectl taint has it.
	Tolerations []string
	// Requests and Limits are NAME=QUANTITY.
	Requests, Limits []string

	// defaultLimits are for the resources that Limits leaves out.
	defaultLimits corev1.ResourceList
}

// customization is a Custom that has been read and checked.
type customization struct {
	labels, annotations, nodeSelector map[string]string
	tolerations                       []corev1.Toleration
	resources                         corev1.ResourceRequirements
}

func (c Custom) parse() (customization, error) {
	labels, labelsErr := parseLabels("--label", c.Labels)
	for _, key := range []string{nameLabel, componentLabel, instanceLabel} {
		if _, given := labels[key]; given {
			return customization{}, fmt.Errorf("--label %s: crdshift sets that, to select its pods", key)
		}
	}
	annotations, annotationsErr := parsePairs("--annotation", c.Annotations)
	if annotationsErr == nil {
		annotationsErr = apivalidation.ValidateAnnotations(annotations, field.NewPath("--annotation")).ToAggregate()
	}
	nodeSelector, nodeSelectorErr := parseLabels("--node-selector", c.NodeSelector)
	tolerations, tolerationsErr := parseTolerations(c.Tolerations)
	resources, resourcesErr := parseResources(c.Requests, c.Limits, c.defaultLimits)
	return customization{labels, annotations, nodeSelector, tolerations, resources},
		errors.Join(labelsErr, annotationsErr, nodeSelectorErr, tolerationsErr, resourcesErr)
}

func parsePairs(flag string, texts []string) (map[string]string, error) {
	pairs := map[string]string{}
	for _, text := range texts {
		key, value, ok := strings.Cut(text, "=")
		if !ok {
			return nil, fmt.Errorf("%s %q: write KEY=VALUE", flag, text)
		}
		pairs[key] = value
	}
	return pairs, nil
}

func parseLabels(flag string, texts []string) (map[string]string, error) {
	labels, err := parsePairs(flag, texts)
	if err != nil {
		return nil, err
	}
	return labels, metav1validation.ValidateLabels(labels, field.NewPath(flag)).ToAggregate()
}

func parseTolerations(texts []string) (tolerations []corev1.Toleration, _ error) {
	effects := []corev1.TaintEffect{"", corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
	for _, text := range texts {
		taint, effect, _ := strings.Cut(text, ":")
		key, value, hasValue := strings.Cut(taint, "=")
		t := corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Value: value, Effect: corev1.TaintEffect(effect)}
		if hasValue {
			t.Operator = corev1.TolerationOpEqual
		}
		// A taint's key and value follow the rules for labels.
		invalid := metav1validation.ValidateLabels(map[string]string{key: value}, nil)
		if len(invalid) > 0 || !slices.Contains(effects, t.Effect) {
			return nil, fmt.Errorf("--toleration %q: write KEY[=VALUE][:EFFECT], where EFFECT is NoSchedule, PreferNoSchedule or NoExecute", text)
		}
		tolerations = append(tolerations, t)
	}
	return tolerations, nil
}

func parseResources(requestTexts, limitTexts []string, defaultLimits corev1.ResourceList) (corev1.ResourceRequirements, error) {
	requests, requestsErr := parseQuantities("--requests", requestTexts)
	limits, limitsErr := parseQuantities("--limits", limitTexts)
	if err := errors.Join(requestsErr, limitsErr); err != nil {
		return corev1.ResourceRequirements{}, err
	}
	for name, request := range requests {
		if limit, limited := limits[name]; limited && limit.Cmp(request) < 0 {
			return corev1.ResourceRequirements{}, fmt.Errorf("--requests %s=%s is above its limit of %s", name, &request, &limit)
		}
	}
	for name, limit := range defaultLimits {
		if request := requests[name]; limit.Cmp(request) < 0 {
			limit = request
		}
		if _, given := limits[name]; !given {
			limits[name] = limit
		}
	}
	defaults := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("256Mi")}
	for name, request := range defaults {
		if limit, limited := limits[name]; limited && limit.Cmp(request) < 0 {
			request = limit
		}
		if _, given := requests[name]; !given {
			requests[name] = request
		}
	}
	return corev1.ResourceRequirements{Requests: requests, Limits: limits}, nil
}

func parseQuantities(flag string, texts []string) (corev1.ResourceList, error) {
	names := []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage}
	quantities := corev1.ResourceList{}
	for _, text := range texts {
		name, value, _ := strings.Cut(text, "=")
		quantity, err := resource.ParseQuantity(value)
		if err != nil || quantity.Sign() < 0 || !slices.Contains(names, corev1.ResourceName(name)) {
			return nil, fmt.Errorf("%s %q: write cpu, memory or ephemeral-storage and a quantity, such as memory=1Gi", flag, text)
		}
		quantities[corev1.ResourceName(name)] = quantity
	}
	return quantities, nil
}
