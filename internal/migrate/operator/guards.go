package operator

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/doctor/hazard"
	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// guardKind is a kind of object that holds admission webhooks, or is an admission policy.
type guardKind struct {
	kind, resource string
	// versions are those at which a cluster may offer it.
	versions []string
}

var guardKinds = []guardKind{
	{"MutatingWebhookConfiguration", "mutatingwebhookconfigurations", []string{"v1"}},
	{"ValidatingWebhookConfiguration", "validatingwebhookconfigurations", []string{"v1"}},
	{"MutatingAdmissionPolicy", "mutatingadmissionpolicies", []string{"v1", "v1beta1"}},
	{"ValidatingAdmissionPolicy", "validatingadmissionpolicies", []string{"v1", "v1beta1"}},
}

// configuration is one object of such a kind.
type configuration struct {
	kind, path string
	object     *jsontree.Node
	// guards are read ahead, since reading object is not safe for several goroutines.
	guards []guard
}

func (c configuration) String() string { return c.kind + " " + cr.Name(c.object) }

// guard is one webhook or policy.
type guard struct {
	// name is the one in the API server's refusals.
	name string
	// body holds its matchConditions.
	body  *jsontree.Node
	rules []admissionv1.RuleWithOperations
}

func guardsIn(object *jsontree.Node) (guards []guard) {
	add := func(name string, body, rules *jsontree.Node) {
		g := guard{name: strings.Clone(name), body: body}
		if rules != nil {
			_ = json.Unmarshal(rules.Bytes(), &g.rules) // the API server has validated them
		}
		guards = append(guards, g)
	}
	if policy := object.Get("spec"); policy != nil && !marks.IsOwnPolicy(cr.Name(object)) {
		add(cr.Name(object), policy, policy.Get("matchConstraints", "resourceRules"))
	}
	for _, m := range object.Get("webhooks").Members() {
		// The webhook for old writes lets the migrator pass.
		if name := m.Value.Get("name").Text(); !strings.HasSuffix(name, marks.AdmissionSuffix) {
			add(name, m.Value, m.Value.Get("rules"))
		}
	}
	return guards
}

func (g guard) sees(op admissionv1.OperationType, c *definition) bool {
	resource := schema.GroupResource{Group: c.Spec.Group, Resource: c.Spec.Names.Plural}
	return hazard.RulesMatch(g.rules, op, resource, "") || op == admissionv1.Update && hazard.RulesMatch(g.rules, op, resource, "status")
}

func (g guard) seesWrites(c *definition) bool {
	return g.sees(admissionv1.Update, c) || g.sees(admissionv1.Create, c) || g.sees(admissionv1.Delete, c)
}

// Guards are a cluster's admission webhooks and policies.
type Guards struct {
	configurations []configuration
	// Unlisted holds the kinds that this user may not list.
	Unlisted []string
}

// ListGuards reads them.
func ListGuards(ctx context.Context, client *kube.Client) (Guards, error) {
	var all Guards
	var mu sync.Mutex
	err := kube.Together(guardKinds, func(k guardKind) error {
		found, err := k.list(ctx, client)
		mu.Lock()
		defer mu.Unlock()
		all.configurations = append(all.configurations, found...)
		if apierrors.IsForbidden(err) {
			all.Unlisted = append(all.Unlisted, k.resource)
			return nil
		}
		return err
	})
	slices.Sort(all.Unlisted)
	slices.SortFunc(all.configurations, func(a, b configuration) int { return strings.Compare(a.path, b.path) })
	return all, err
}

func (k guardKind) list(ctx context.Context, client *kube.Client) (found []configuration, _ error) {
	for _, version := range k.versions {
		resource := schema.GroupVersionResource{Group: admissionv1.GroupName, Version: version, Resource: k.resource}
		err := client.List(ctx, kube.Request{Path: kube.Path(resource, "", "")}, func(page kube.Page) error {
			for _, object := range page.Items {
				found = append(found, configuration{k.kind, kube.Path(resource, "", cr.Name(object)), object, guardsIn(object)})
			}
			return nil
		})
		if !apierrors.IsNotFound(err) {
			return found, err
		}
	}
	return nil, nil
}

// Of names those that see updates of a CRD's objects. It is safe for concurrent use.
func (all Guards) Of(c *definition) (names []string) {
	for _, configuration := range all.configurations {
		for _, g := range configuration.guards {
			if g.sees(admissionv1.Update, c) {
				names = append(names, g.name)
			}
		}
	}
	return names
}
