package doctor

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdshift/crdshift/internal/migrate/rbac"
	"github.com/crdshift/crdshift/internal/phrase"
)

// operatorRules are what reconciling a kind takes. Creating and deleting its
// objects is up to users.
func operatorRules(k *kind, namespace string) []rbac.Rule {
	rule := func(subresource string, verbs ...string) rbac.Rule {
		return rbac.Rule{Namespace: namespace, PolicyRule: rbacv1.PolicyRule{APIGroups: []string{k.Group}, Resources: []string{k.plural + subresource}, Verbs: verbs}}
	}
	rules := []rbac.Rule{rule("", "get", "list", "watch", "update", "patch"), rule("/finalizers", "update")}
	if k.hasStatus {
		rules = append(rules, rule("/status", "update", "patch"))
	}
	return rules
}

func (e *exam) checkPermissions(ctx context.Context) {
	account := e.ServiceAccount
	if account.Name == "" {
		return
	}
	object := phrase.Object("ServiceAccount", account.Namespace, account.Name)
	if _, err := e.client.CoreV1().ServiceAccounts(account.Namespace).Get(ctx, account.Name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
		e.add(Finding{
			Code: Forbidden, Severity: Error, Object: object,
			Cause: "it does not exist, so no pod can run as it", Evidence: []string{err.Error()},
			Advice: "Check the name against the operator's serviceAccountName first.",
			Cure:   e.cluster.Shell.Command("kubectl", "create", "serviceaccount", account.Name, "-n", account.Namespace),
		})
	} else {
		e.skip(err, Forbidden)
	}

	subject := &rbac.Subject{
		User:   "system:serviceaccount:" + account.Namespace + ":" + account.Name,
		Groups: []string{"system:serviceaccounts", "system:serviceaccounts:" + account.Namespace, "system:authenticated"},
	}
	lacking, ownGroups := map[*kind][]rbac.Permission{}, sets.New[string]()
	for _, k := range e.kinds {
		rules, wanted := operatorRules(k, metav1.NamespaceAll), 0
		for _, r := range rules {
			wanted += len(r.Verbs)
		}
		var err error
		if lacking[k], err = rbac.Denied(ctx, e.config, subject, rules); err != nil {
			e.skip(err, Forbidden)
			return
		}
		if len(lacking[k]) < wanted {
			ownGroups.Insert(k.Group)
		}
	}
	// Among all of a cluster's CRDs, most are other operators'.
	chosen := e.chosen()
	for _, k := range e.kinds {
		if len(lacking[k]) == 0 || !chosen && len(ownGroups) > 0 && !ownGroups.Has(k.Group) {
			continue
		}
		f := e.forbidden(k, lacking[k])
		f.Object = object
		if local, err := rbac.Denied(ctx, e.config, subject, operatorRules(k, account.Namespace)); k.namespaced && err == nil && len(local) == 0 {
			f.Severity, f.Advice = Warning, "It has all of these in its own namespace, which is enough if the operator watches only that."
		} else if !chosen && len(ownGroups) == 0 {
			f.Advice = "It has no permission on any CRD, so all are listed. Grant only those of its operator."
		}
		e.add(f)
	}
}

func (e *exam) forbidden(k *kind, lacking []rbac.Permission) Finding {
	f := Finding{Code: Forbidden, Cause: "it lacks permissions that an operator of " + k.name + " needs", Advice: "Add them to the operator's chart as well."}
	verbs, resources := sets.New[string](), sets.New[string]()
	for _, p := range lacking {
		f.Evidence = append(f.Evidence, "it cannot "+p.String())
		verbs.Insert(p.Verb)
		resources.Insert(strings.TrimSuffix(k.name+"/"+p.Subresource, "/"))
	}
	lacks := func(verb, subresource string) bool {
		return slices.ContainsFunc(lacking, func(p rbac.Permission) bool { return p.Verb == verb && p.Subresource == subresource })
	}
	// An operator may do all its writing by update, or all by patch.
	f.Severity = errorIf(lacks("get", "") || lacks("list", "") || lacks("watch", "") ||
		lacks("update", "") && lacks("patch", "") || lacks("update", "status") && lacks("patch", "status"))

	// kubectl cannot write a role for a resource that is not served.
	if len(k.served) > 0 {
		account := e.ServiceAccount.Namespace + ":" + e.ServiceAccount.Name
		digest := sha256.Sum256(fmt.Append(nil, account, f.Evidence))
		name := fmt.Sprintf("%s-%s-%x", e.ServiceAccount.Name, k.plural, digest[:3])
		f.Cure = e.cluster.Shell.Command("kubectl", "create", "clusterrole", name, "--verb="+strings.Join(sets.List(verbs), ","), "--resource="+strings.Join(sets.List(resources), ",")) +
			" && " + e.cluster.Shell.Command("kubectl", "create", "clusterrolebinding", name, "--clusterrole="+name, "--serviceaccount="+account)
	}
	return f
}
