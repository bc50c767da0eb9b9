package hazard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/internal/doctor/hazard/shell"
)

// establishing is how long a new CRD may take to be served. With several API servers it takes 5 s.
const establishing = time.Minute

type names = apiextensionsv1.CustomResourceDefinitionNames

// holder is a CRD and the names that it has, or is about to take.
type holder struct {
	crd string
	names
	// installed is false for names that only a Target has.
	installed bool
}

// Names finds the CRDs that the API server does not serve, or will not, as when another
// CRD of the group has one of their names. It takes such a CRD without an error.
// Names needs no schemas, and of the cluster only discovery.
func (c *Cluster) Names(ctx context.Context, upgrades []Upgrade) (hazards []Hazard, unchecked error) {
	groups := map[string][]holder{}
	for _, u := range upgrades {
		wanted := u.outcome()
		var found []Hazard
		if u.Live == nil || asksForMore(wanted.Spec.Names, u.Live.Status.AcceptedNames) {
			group := wanted.Spec.Group
			if _, known := groups[group]; !known {
				var err error
				if groups[group], err = c.holders(ctx, group); err != nil {
					unchecked = errors.Join(unchecked, fmt.Errorf("looking for names that clash in the group %s: %w", group, err))
				}
			}
			found = c.clashes(u, groups[group], upgrades)
			groups[group] = append(groups[group], holder{crd: wanted.Name, names: wanted.Spec.Names})
		}
		if len(found) == 0 {
			found = notEstablished(u.Live)
		}
		hazards = append(hazards, found...)
	}
	return hazards, unchecked
}

// claims lists the names in a way that keeps resources and kinds apart, as the API server does.
func claims(n names) []string {
	all := []string{"kind " + n.Kind, "kind " + n.ListKind}
	for _, name := range slices.Concat([]string{n.Plural, n.Singular}, n.ShortNames) {
		all = append(all, "name "+name)
	}
	return slices.DeleteFunc(all, func(claim string) bool { return strings.HasSuffix(claim, " ") })
}

func asksForMore(wanted, accepted names) bool {
	return slices.ContainsFunc(claims(wanted), func(claim string) bool { return !slices.Contains(claims(accepted), claim) })
}

// holders returns the served resources of a group. Discovery does not show their list kinds.
func (c *Cluster) holders(ctx context.Context, name string) (all []holder, _ error) {
	client := c.Client.Discovery().RESTClient()
	var group metav1.APIGroup
	if err := client.Get().AbsPath("/apis", name).Do(ctx).Into(&group); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	for _, version := range group.Versions {
		var list metav1.APIResourceList
		if err := client.Get().AbsPath("/apis", version.GroupVersion).Do(ctx).Into(&list); err != nil && !apierrors.IsNotFound(err) {
			return all, err
		}
		for _, r := range list.APIResources {
			if !strings.Contains(r.Name, "/") {
				all = append(all, holder{r.Name + "." + name, names{Plural: r.Name, Singular: r.SingularName, ShortNames: r.ShortNames, Kind: r.Kind}, true})
			}
		}
	}
	return all, nil
}

func (c *Cluster) clashes(u Upgrade, holders []holder, upgrades []Upgrade) (hazards []Hazard) {
	wanted := u.outcome()
	served := u.Live != nil && apihelpers.IsCRDConditionTrue(u.Live, apiextensionsv1.Established)
	for _, claim := range claims(wanted.Spec.Names) {
		i := slices.IndexFunc(holders, func(h holder) bool { return h.crd != wanted.Name && slices.Contains(claims(h.names), claim) })
		// A CRD that is served can wait for a name. A new one is needed before the others are final.
		if i < 0 || served && givesUp(upgrades, holders[i].crd, claim) {
			continue
		}
		h := Hazard{
			Code: NotEstablished, CRD: wanted.Name, Blocks: !served, Failing: !served && u.Live != nil,
			Cause:    fmt.Sprintf("the %s is taken by CRD %s, so the API server does not serve this CRD", claim, holders[i].crd),
			Evidence: falseConditions(u.Live),
		}
		if served {
			h.Cause = fmt.Sprintf("the %s is taken by CRD %s, so this CRD keeps its earlier names", claim, holders[i].crd)
		}
		hazards = append(hazards, h.withCure(c.freeName(holders[i], claim)))
	}
	return hazards
}

func givesUp(upgrades []Upgrade, crd, claim string) bool {
	return slices.ContainsFunc(upgrades, func(u Upgrade) bool {
		return u.outcome().Name == crd && !slices.Contains(claims(u.outcome().Spec.Names), claim)
	})
}

func (c *Cluster) freeName(h holder, claim string) (advice, command string) {
	advice = fmt.Sprintf("Take the %s out of one of the two CRDs. Do not delete %s for it: that deletes its objects, and what they own.", claim, h.crd)
	name := strings.TrimPrefix(claim, "name ")
	if i := slices.Index(h.ShortNames, name); i >= 0 && h.installed {
		at := fmt.Sprintf("/spec/names/shortNames/%d", i)
		command = c.Shell.Patch("crd", "", h.crd, shell.Test(at, name), shell.Remove(at))
	}
	return advice, command
}

// notEstablished goes by the API server's word, where discovery shows no cause.
func notEstablished(live *definition) []Hazard {
	if live == nil || apihelpers.IsCRDConditionTrue(live, apiextensionsv1.Established) {
		return nil
	}
	if !apihelpers.IsCRDConditionFalse(live, apiextensionsv1.NamesAccepted) && time.Since(live.CreationTimestamp.Time) < establishing {
		return nil
	}
	return []Hazard{Hazard{
		Code: NotEstablished, CRD: live.Name, Blocks: true, Failing: true,
		Cause: strings.Join(append([]string{"the installed CRD is not Established, so the API server does not serve it"}, falseConditions(live)...), "; "),
	}.withCure("Apply it with names that no other CRD of its group has. It has no objects yet, so kubectl apply is safe.", "")}
}

func falseConditions(live *definition) (lines []string) {
	if live == nil {
		return nil
	}
	if c := apihelpers.FindCRDCondition(live, apiextensionsv1.NamesAccepted); c != nil && c.Status == apiextensionsv1.ConditionFalse {
		lines = append(lines, fmt.Sprintf("NamesAccepted is False: %s: %s", c.Reason, c.Message))
	}
	return lines
}
