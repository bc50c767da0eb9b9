package rbac

import (
	"errors"
	"fmt"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/crdshift/crdshift/internal/migrate/marks"
)

// Stop is what --stop says.
type Stop struct {
	Named []marks.Workload
	// Auto stops the operators that the run finds too. None says that those are safe.
	Auto, None bool
}

// ParseStop reads the arguments of --stop. namespace is that of the workloads which name none.
func ParseStop(texts []string, namespace string) (stop Stop, _ error) {
	for _, text := range texts {
		switch text {
		case "auto":
			stop.Auto = true
		case "none":
			stop.None = true
		default:
			workload, err := parseWorkload(text, namespace)
			if err != nil {
				return stop, err
			}
			stop.Named = append(stop.Named, workload)
		}
	}
	if stop.Auto && stop.None {
		return stop, errors.New("--stop is both auto and none")
	}
	return stop, nil
}

// parseWorkload reads [NAMESPACE/]deployment/NAME, or the same with statefulset.
func parseWorkload(text, namespace string) (marks.Workload, error) {
	parts := strings.Split(text, "/")
	if len(parts) == 3 && len(validation.IsDNS1123Label(parts[0])) == 0 {
		namespace, parts = parts[0], parts[1:]
	}
	if len(parts) == 2 && len(validation.IsDNS1123Subdomain(parts[1])) == 0 && namespace != "" {
		switch strings.TrimSuffix(strings.ToLower(parts[0]), ".apps") {
		case "deployment", "deployments", "deploy":
			return marks.Workload{Namespace: namespace, Resource: "deployments", Name: parts[1]}, nil
		case "statefulset", "statefulsets", "sts":
			return marks.Workload{Namespace: namespace, Resource: "statefulsets", Name: parts[1]}, nil
		}
	}
	return marks.Workload{}, fmt.Errorf("--stop %q: write deployment/NAME or statefulset/NAME, with NAMESPACE/ in front if it is not that of -n; or auto, where the name is not known; or none", text)
}

// rules returns what it takes to stop the named operators.
func (s Stop) rules(namespace string) (rules []Rule) {
	stop := func(namespace, resource string, names []string) {
		rules = append(rules,
			rule(namespace, "apps", resource, names, "get"),
			rule(namespace, "apps", resource+"/scale", names, "get", "update"),
			rule(namespace, "", "pods", nil, "list"),
			rule(namespace, "", "services", nil, "get"))
	}
	for _, w := range s.Named {
		stop(w.Namespace, w.Resource, []string{w.Name})
	}
	if s.Auto {
		stop(namespace, "deployments", nil)
		stop(namespace, "statefulsets", nil)
	}
	return rules
}

// OptionalRules returns what it takes to find the operators in a namespace, and to get past the admission
// webhooks of those that are stopped. A run that needs one of them and lacks it says so.
func (s Stop) OptionalRules(namespace string) (rules []Rule) {
	if !s.None {
		rules = append(rules,
			rule("", rbacv1.GroupName, "clusterroles", nil, "list"), rule("", rbacv1.GroupName, "clusterrolebindings", nil, "list"),
			rule(namespace, rbacv1.GroupName, "roles", nil, "list"), rule(namespace, rbacv1.GroupName, "rolebindings", nil, "list"),
			rule(namespace, "apps", "deployments", nil, "list"), rule(namespace, "apps", "statefulsets", nil, "list"))
	}
	// A run that sees no admission for its kind need not try every write.
	for _, resource := range []string{"mutatingwebhookconfigurations", "validatingwebhookconfigurations", "mutatingadmissionpolicies", "validatingadmissionpolicies"} {
		rules = append(rules, rule("", "admissionregistration.k8s.io", resource, nil, "list"))
	}
	if s.Auto || len(s.Named) > 0 {
		for _, resource := range []string{"mutatingwebhookconfigurations", "validatingwebhookconfigurations"} {
			rules = append(rules, rule("", "admissionregistration.k8s.io", resource, nil, "get", "update"))
		}
	}
	return rules
}
