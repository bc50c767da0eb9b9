package rbac

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"
)

// Subject is whom to ask about.
type Subject struct {
	User   string
	Groups []string
}

// Permission is one verb on one resource.
type Permission authorizationv1.ResourceAttributes

func (p Permission) String() string {
	text := p.Verb + " " + schema.GroupResource{Group: p.Group, Resource: p.Resource}.String()
	if p.Subresource != "" {
		text += "/" + p.Subresource
	}
	if p.Name != "" {
		text += " " + p.Name
	}
	if p.Namespace != "" {
		text += " in namespace " + p.Namespace
	}
	return text
}

// Denied returns the parts of rules that a subject lacks, or with nil, the caller.
// A server without access reviews denies nothing.
func Denied(ctx context.Context, config *rest.Config, subject *Subject, rules []Rule) ([]Permission, error) {
	return DeniedOf(ctx, config, subject, Permissions(rules))
}

// DeniedOf is Denied for single permissions.
func DeniedOf(ctx context.Context, config *rest.Config, subject *Subject, permissions []Permission) ([]Permission, error) {
	client, err := authorizationclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	permissions = slices.Clone(permissions)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(64) // there are ten or more for each CRD
	for i := range permissions {
		group.Go(func() error {
			ok, err := allowed(ctx, client, subject, authorizationv1.ResourceAttributes(permissions[i]))
			if ok || apierrors.IsNotFound(err) {
				permissions[i].Verb, err = "", nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, fmt.Errorf("asking about permissions: %w", err)
	}
	return slices.DeleteFunc(permissions, func(p Permission) bool { return p.Verb == "" }), nil
}

func allowed(ctx context.Context, client authorizationclient.AuthorizationV1Interface, subject *Subject, what authorizationv1.ResourceAttributes) (bool, error) {
	if subject == nil {
		review, err := client.SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &what},
		}, metav1.CreateOptions{})
		return err == nil && review.Status.Allowed, err
	}
	review, err := client.SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{ResourceAttributes: &what, User: subject.User, Groups: subject.Groups},
	}, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed, err
}

// Permissions returns each of some rules once.
func Permissions(rules []Rule) []Permission {
	var all []Permission
	for _, r := range rules {
		names := r.ResourceNames
		if len(names) == 0 {
			names = []string{""}
		}
		for _, group := range r.APIGroups {
			for _, resource := range r.Resources {
				resource, subresource, _ := strings.Cut(resource, "/")
				for _, name := range names {
					for _, verb := range r.Verbs {
						p := Permission{Namespace: r.Namespace, Verb: verb, Group: group, Resource: resource, Subresource: subresource, Name: name}
						if !slices.Contains(all, p) {
							all = append(all, p)
						}
					}
				}
			}
		}
	}
	return all
}
