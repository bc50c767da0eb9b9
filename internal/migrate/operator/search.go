package operator

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// Search looks for the operators of some kinds. An operator is a workload whose service account has a role
// that names the kind's group, and lets it write the kind's status, or the kind if that has none.
type Search struct {
	Client *kube.Client
	CRDs   []*definition
	// Namespace is where to look if this user may not look everywhere.
	Namespace string
	// User is the run's own, whose workload is left out: an operator may migrate its own objects.
	User string

	// unseen holds the refusals that have narrowed the search.
	unseen error
}

// Run returns the operators, running or not. unseen is set if there may be others, which this user may not see.
func (s *Search) Run(ctx context.Context) (found []Operator, unseen, err error) {
	accounts, err := s.accounts(ctx)
	if err != nil {
		return nil, nil, err
	}
	namespaces := map[string]bool{}
	for account := range accounts {
		namespaces[account.Namespace] = true
	}
	for _, namespace := range slices.Sorted(maps.Keys(namespaces)) {
		for _, resource := range []string{"deployments", "statefulsets"} {
			// A StatefulSet has the same fields.
			err := each(ctx, s, appsv1.SchemeGroupVersion.WithResource(resource), namespace, func(workload *appsv1.Deployment) {
				if accounts[types.NamespacedName{Namespace: namespace, Name: cmp.Or(workload.Spec.Template.Spec.ServiceAccountName, "default")}] {
					found = append(found, newOperator(marks.Workload{Namespace: namespace, Resource: resource, Name: workload.Name}, workload))
				}
			})
			if err != nil {
				return nil, nil, err
			}
		}
	}
	return found, s.unseen, nil
}

// role names a Role, or with no namespace a ClusterRole.
type role = types.NamespacedName

// accounts returns the service accounts of operators.
func (s *Search) accounts(ctx context.Context) (map[types.NamespacedName]bool, error) {
	roles, accounts := map[role]bool{}, map[types.NamespacedName]bool{}
	// The cluster-wide kinds have the same fields, and no namespace.
	addRole := func(r *rbacv1.Role) {
		isForPeople := r.Namespace == "" && (r.Name == "admin" || r.Name == "edit") // operators add their kinds to these
		if !isForPeople && slices.ContainsFunc(r.Rules, s.letsOperate) {
			roles[role{Namespace: r.Namespace, Name: r.Name}] = true
		}
	}
	addBinding := func(b *rbacv1.RoleBinding) {
		bound := role{Name: b.RoleRef.Name}
		if b.RoleRef.Kind == "Role" {
			bound.Namespace = b.Namespace
		}
		for _, subject := range b.Subjects {
			account := types.NamespacedName{Namespace: cmp.Or(subject.Namespace, b.Namespace), Name: subject.Name}
			if roles[bound] && subject.Kind == rbacv1.ServiceAccountKind && serviceaccount.MakeUsername(account.Namespace, account.Name) != s.User {
				accounts[account] = true
			}
		}
	}
	resource := rbacv1.SchemeGroupVersion.WithResource
	err := errors.Join(each(ctx, s, resource("clusterroles"), "", addRole), everywhere(ctx, s, resource("roles"), addRole))
	if err != nil || len(roles) == 0 {
		return nil, err
	}
	return accounts, errors.Join(each(ctx, s, resource("clusterrolebindings"), "", addBinding), everywhere(ctx, s, resource("rolebindings"), addBinding))
}

// letsOperate is false for a rule about every group, such as an administrator's or a GitOps controller's.
func (s *Search) letsOperate(rule rbacv1.PolicyRule) bool {
	hasAny := func(values []string, wanted ...string) bool {
		return slices.ContainsFunc(values, func(value string) bool { return value == "*" || slices.Contains(wanted, value) })
	}
	return hasAny(rule.Verbs, "update", "patch") && slices.ContainsFunc(s.CRDs, func(c *definition) bool {
		resources := []string{c.Spec.Names.Plural}
		if stored := crd.Version(c, crd.StorageVersion(c)); stored.Subresources != nil && stored.Subresources.Status != nil {
			resources = []string{c.Spec.Names.Plural + "/status", "*/status"}
		}
		return slices.Contains(rule.APIGroups, c.Spec.Group) && hasAny(rule.Resources, resources...)
	})
}

// everywhere is each for all namespaces, or if that is forbidden, for the search's own.
func everywhere[T any](ctx context.Context, s *Search, resource schema.GroupVersionResource, visit func(*T)) error {
	err := list(ctx, s.Client, resource, "", visit)
	if !apierrors.IsForbidden(err) {
		return err
	}
	s.unseen = cmp.Or(s.unseen, err)
	return each(ctx, s, resource, s.Namespace, visit)
}

// each visits a list. A server that lacks the resource has none.
func each[T any](ctx context.Context, s *Search, resource schema.GroupVersionResource, namespace string, visit func(*T)) error {
	err := list(ctx, s.Client, resource, namespace, visit)
	if apierrors.IsForbidden(err) {
		s.unseen = cmp.Or(s.unseen, err)
		return nil
	}
	return err
}

func list[T any](ctx context.Context, client *kube.Client, resource schema.GroupVersionResource, namespace string, visit func(*T)) error {
	err := client.List(ctx, kube.Request{Path: kube.Path(resource, namespace, "")}, func(page kube.Page) error {
		for _, item := range page.Items {
			var object T
			if err := json.Unmarshal(item.Bytes(), &object); err != nil {
				return err
			}
			visit(&object)
		}
		return nil
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
