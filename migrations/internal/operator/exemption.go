package operator

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/doctor"
	"github.com/crdshift/crdshift/internal/jsontree"
	"github.com/crdshift/crdshift/internal/marks"
	"github.com/crdshift/crdshift/migrations/internal/cr"
	"github.com/crdshift/crdshift/migrations/internal/kube"
)

// Exemption is a matchConditions entry by which admission webhooks skip the run's user.
type Exemption struct {
	client *kube.Client
	// name is that of the entry while webhooks may hold it, and else "".
	name string
}

// NewExemption returns one that does not stand.
func NewExemption(client *kube.Client) *Exemption { return &Exemption{client: client} }

// Expect notes that webhooks may hold the exemption of a run: a killed process has granted
// it, or this one is about to.
func (e *Exemption) Expect(runID string) { e.name = marks.ExemptionPrefix + runID }

// MayStand reports whether there may be anything to revoke.
func (e *Exemption) MayStand() bool { return e.name != "" }

// Grant follows Expect. It adds the entry to the webhooks of some CRDs' objects, and gives
// the API servers time to take that up.
func (e *Exemption) Grant(ctx context.Context, crds []*definition, settle time.Duration) error {
	review := authenticationv1.SelfSubjectReview{}
	path := kube.Path(authenticationv1.SchemeGroupVersion.WithResource("selfsubjectreviews"), "", "")
	if err := e.client.Call(ctx, kube.Request{Method: http.MethodPost, Path: path}, review, &review); apierrors.IsNotFound(err) {
		return e.editWebhooks(ctx, func(*jsontree.Node) error {
			return fmt.Errorf("--bypass-webhooks needs Kubernetes 1.28 or later, which can say who a user is: %v", err) //nolint:errorlint // A 404 would pass for a deleted webhook.
		})
	} else if err != nil {
		return fmt.Errorf("asking who this user is, for --bypass-webhooks: %w", err)
	}
	condition := jsontree.NewObject(
		jsontree.Member{Key: "name", Value: jsontree.NewString(e.name)},
		jsontree.Member{Key: "expression", Value: jsontree.NewString("request.userInfo.username != " + strconv.Quote(review.Status.UserInfo.Username))})
	err := e.editWebhooks(ctx, func(webhook *jsontree.Node) error {
		var typed admissionv1.ValidatingWebhook
		if err := json.Unmarshal(webhook.Bytes(), &typed); err != nil {
			return err
		}
		if slices.ContainsFunc(crds, func(c *definition) bool { return admits(typed.Rules, c) }) {
			e.dropExemption(webhook)
			conditions := jsontree.NewArray()
			conditions.SetMembers(append(webhook.Get("matchConditions").Members(), jsontree.Member{Value: condition.Clone()}))
			webhook.Set("matchConditions", conditions)
		}
		return nil
	})
	if err != nil {
		return err
	}
	// Nothing shows when the API servers have taken that up.
	return kube.Sleep(ctx, max(settle, time.Second))
}

func admits(rules []admissionv1.RuleWithOperations, c *definition) bool {
	resource := schema.GroupResource{Group: c.Spec.Group, Resource: c.Spec.Names.Plural}
	return doctor.RulesMatch(rules, admissionv1.Update, resource, "") || doctor.RulesMatch(rules, admissionv1.Update, resource, "status") ||
		doctor.RulesMatch(rules, admissionv1.Create, resource, "") || doctor.RulesMatch(rules, admissionv1.Delete, resource, "")
}

// Revoke takes the entry out again.
func (e *Exemption) Revoke(ctx context.Context) error {
	if !e.MayStand() {
		return nil
	}
	err := e.editWebhooks(ctx, func(webhook *jsontree.Node) error {
		e.dropExemption(webhook)
		return nil
	})
	if err != nil {
		return fmt.Errorf("the exemption from admission webhooks still stands, until the next run: %w", err)
	}
	e.name = ""
	return nil
}

func (e *Exemption) dropExemption(webhook *jsontree.Node) {
	conditions := webhook.Get("matchConditions")
	if conditions == nil {
		return
	}
	conditions.SetMembers(slices.DeleteFunc(conditions.Members(), func(m jsontree.Member) bool {
		return m.Value.Get("name").Text() == e.name
	}))
	if conditions.Len() == 0 {
		webhook.Delete("matchConditions")
	}
}

// editWebhooks calls edit for every admission webhook, and writes those that it changes.
func (e *Exemption) editWebhooks(ctx context.Context, edit func(webhook *jsontree.Node) error) error {
	for _, kind := range []string{"Mutating", "Validating"} {
		resource := admissionv1.SchemeGroupVersion.WithResource(strings.ToLower(kind) + "webhookconfigurations")
		err := e.client.List(ctx, kube.Request{Path: kube.Path(resource, "", "")}, func(page kube.Page) error {
			for _, listed := range page.Items {
				if err := e.editConfiguration(ctx, kube.Path(resource, "", cr.Name(listed)), listed, edit); err != nil && !apierrors.IsNotFound(err) {
					return fmt.Errorf("%sWebhookConfiguration %s: %w", kind, cr.Name(listed), err)
				}
			}
			return nil
		})
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}

func (e *Exemption) editConfiguration(ctx context.Context, path string, known *jsontree.Node, edit func(*jsontree.Node) error) error {
	return kube.OnConflict(ctx, func() (err error) {
		current := known
		known = nil
		if current == nil {
			if current, err = e.client.Object(ctx, kube.Request{Method: http.MethodGet, Path: path}); err != nil {
				return err
			}
		}
		next := current.Clone()
		for _, m := range next.Get("webhooks").Members() {
			if err := edit(m.Value); err != nil {
				return err
			}
		}
		if !jsontree.Equal(current, next) {
			_, err = e.client.Do(ctx, kube.Request{Method: http.MethodPut, Path: path, Body: next.Bytes()})
		}
		return err
	})
}
