package hazard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// matcher is what an admission webhook or policy says of the requests that it wants.
type matcher struct {
	// name is the webhook's or the policy's, and object is the Hazard's.
	name, object string
	rules        []admissionv1.RuleWithOperations
	policy       *admissionv1.MatchPolicyType
}

// admissionVersions finds the webhooks and policies that are tied to the versions which a CRD has served so far.
func (c *Cluster) admissionVersions(ctx context.Context, upgrades []Upgrade) (hazards []Hazard, _ error) {
	upgrades = slices.DeleteFunc(slices.Clone(upgrades), func(u Upgrade) bool { return len(u.addedVersions())+len(u.removedVersions()) == 0 })
	if len(upgrades) == 0 {
		return nil, nil
	}
	matchers, err := c.matchers(ctx)
	for _, u := range upgrades {
		for _, m := range matchers {
			if cause := m.tie(u); cause != "" {
				hazards = append(hazards, Hazard{Code: AdmissionVersion, CRD: u.Live.Name, Object: m.object, Cause: cause}.
					withCure("Update it with this release. A rule that names one served version, with matchPolicy Equivalent, gets every write at that version.", ""))
			}
		}
	}
	return hazards, err
}

func (c *Cluster) matchers(ctx context.Context) (all []matcher, _ error) {
	hooks, hooksErr := c.Hooks(ctx)
	for _, h := range hooks {
		if !h.IsForOldWrites() {
			all = append(all, matcher{"the admission webhook " + h.Name, h.Object(), h.Rules, h.MatchPolicy})
		}
	}
	policies := c.Client.AdmissionregistrationV1().ValidatingAdmissionPolicies()
	policiesErr := kube.EachTyped(ctx, policies.List, metav1.ListOptions{}, func(p *admissionv1.ValidatingAdmissionPolicy) {
		if marks.IsOwnPolicy(p.Name) || p.Spec.MatchConstraints == nil {
			return
		}
		m := matcher{name: "the admission policy " + p.Name, object: "ValidatingAdmissionPolicy " + p.Name, policy: p.Spec.MatchConstraints.MatchPolicy}
		for _, rule := range p.Spec.MatchConstraints.ResourceRules {
			m.rules = append(m.rules, rule.RuleWithOperations)
		}
		all = append(all, m)
	})
	return all, errors.Join(hooksErr, policiesErr)
}

// versions returns those of the rules that name a CRD's group. A rule for every group is written for any version.
func (m matcher) versions(c *definition) (versions []string) {
	for _, rule := range m.rules {
		namesResource := slices.ContainsFunc(rule.Resources, func(resource string) bool {
			main, _, _ := strings.Cut(resource, "/")
			return main == "*" || main == c.Spec.Names.Plural
		})
		if namesResource && slices.Contains(rule.APIGroups, c.Spec.Group) {
			versions = append(versions, rule.APIVersions...)
		}
	}
	return versions
}

// tie says how an upgrade changes what a webhook or policy gets, or returns "".
func (m matcher) tie(u Upgrade) string {
	versions, added := m.versions(u.Live), u.addedVersions()
	isNamed := func(version string) bool { return slices.Contains(versions, version) }
	unnamed := slices.DeleteFunc(slices.Clone(added), isNamed)
	switch {
	case isNamed("*") && len(added) > 0:
		return fmt.Sprintf("%s matches every version, so it will get objects at %s, which it may not know", m.name, firstFew(added))
	case isNamed("*"), !slices.ContainsFunc(crd.ServedVersions(u.Live), isNamed):
		return ""
	case !slices.ContainsFunc(crd.ServedVersions(u.Target), isNamed):
		return fmt.Sprintf("%s names only versions that the new CRD does not serve, so it will see no write", m.name)
	case m.policy != nil && *m.policy == admissionv1.Exact && len(unnamed) > 0:
		return fmt.Sprintf("%s has matchPolicy Exact, so it will see no write at %s", m.name, firstFew(unnamed))
	}
	return ""
}
