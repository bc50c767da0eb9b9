package operator

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// policyDelay is how long an API server takes to compile a changed admission policy, at most.
const policyDelay = 2 * time.Second

// Exemption is a matchConditions entry by which admission webhooks and policies skip the run's user.
type Exemption struct {
	client *kube.Client
	// name is that of the entry while any of them may hold it, and else "".
	name string
	// only names the webhooks that it is for. With nil, it is for all webhooks and policies.
	only []string
}

// NewExemption returns one that does not stand.
func NewExemption(client *kube.Client) *Exemption { return &Exemption{client: client} }

// Expect notes that guards may hold the exemption of a run: a killed process has granted
// it, or this one is about to.
func (e *Exemption) Expect(runID string) { e.name = marks.ExemptionPrefix + runID }

// Limit makes it one from some webhooks only.
func (e *Exemption) Limit(names []string) { e.only = names }

// Covers reports whether it is one from a webhook or a policy.
func (e *Exemption) Covers(name string) bool { return e.only == nil || slices.Contains(e.only, name) }

func (e *Exemption) concerns(g guard, crds []*definition) bool {
	return e.Covers(g.name) && slices.ContainsFunc(crds, g.seesWrites)
}

// MayStand reports whether there may be anything to revoke.
func (e *Exemption) MayStand() bool { return e.name != "" }

// Try is Grant as a dry run. It returns the names of the guards that will not skip the user.
func (e *Exemption) Try(ctx context.Context, guards Guards, crds []*definition, notes *problem.List) (locked []string, _ error) {
	return e.grant(ctx, guards, crds, notes, marks.ExemptionPrefix+"trial", true)
}

// Grant follows Expect. It adds the entry to the guards of some CRDs' objects, and gives the
// API servers time to take that up. One that cannot be edited is a warning: it may well be harmless.
func (e *Exemption) Grant(ctx context.Context, crds []*definition, settle time.Duration, notes *problem.List) error {
	guards, err := ListGuards(ctx, e.client)
	if err != nil {
		return err
	}
	locked, err := e.grant(ctx, guards, crds, notes, e.name, false)
	if err != nil {
		return err
	}
	// Nothing shows when the API servers have taken that up.
	if err := kube.Sleep(ctx, max(settle, policyDelay)); err != nil {
		return err
	}
	return e.warnIfTakenOut(ctx, crds, locked, notes)
}

// warnIfTakenOut finds the guards whose own controller has written them anew, as Kyverno's does.
func (e *Exemption) warnIfTakenOut(ctx context.Context, crds []*definition, locked []string, notes *problem.List) error {
	guards, err := ListGuards(ctx, e.client)
	isEntry := func(m jsontree.Member) bool { return m.Value.Get("name").Text() == e.name }
	for _, c := range guards.configurations {
		for _, g := range c.guards {
			wasGranted := e.concerns(g, crds) && !slices.Contains(locked, g.name)
			if wasGranted && !slices.ContainsFunc(g.body.Get("matchConditions").Members(), isEntry) {
				notes.Warn(notExempt("someone has taken the run's exemption out of %s, so the run does not get past %s", c, g.name))
			}
		}
	}
	return err
}

func (e *Exemption) grant(ctx context.Context, guards Guards, crds []*definition, notes *problem.List, name string, dryRun bool) (locked []string, _ error) {
	for _, resource := range guards.Unlisted {
		if e.only == nil {
			notes.Warn(notExempt("this user may not list %s", resource))
		}
	}
	concerns := func(g guard) bool { return e.concerns(g, crds) }
	condition := sync.OnceValues(func() (*jsontree.Node, error) { return e.condition(ctx, name) })
	for _, c := range guards.configurations {
		concerned := slices.DeleteFunc(slices.Clone(c.guards), func(g guard) bool { return !concerns(g) })
		if len(concerned) == 0 {
			continue
		}
		entry, err := condition()
		if err != nil {
			return nil, err
		}
		err = e.edit(ctx, c, dryRun, func(g guard) {
			if concerns(g) {
				setCondition(g, name, entry.Clone())
			}
		})
		if kube.Refused(err) {
			notes.Warn(notExempt("%s cannot be edited: %v", c, err))
			for _, g := range concerned {
				locked = append(locked, g.name)
			}
		} else if err != nil {
			return nil, err
		}
	}
	return locked, nil
}

func notExempt(format string, args ...any) *problem.Fault {
	return problem.New(problem.NotExempt, format, args...).WithCure("none is needed unless it refuses the run's writes; then have its owner exempt this user")
}

// condition returns the entry, which holds for everyone but this user.
func (e *Exemption) condition(ctx context.Context, name string) (*jsontree.Node, error) {
	review := authenticationv1.SelfSubjectReview{}
	path := kube.Path(authenticationv1.SchemeGroupVersion.WithResource("selfsubjectreviews"), "", "")
	if err := e.client.Call(ctx, kube.Request{Method: http.MethodPost, Path: path}, review, &review); err != nil {
		return nil, fmt.Errorf("asking who this user is, which --bypass-webhooks needs, and Kubernetes can say from 1.28 on: %w", err)
	}
	return jsontree.NewObject(
		jsontree.Member{Key: "name", Value: jsontree.NewString(name)},
		jsontree.Member{Key: "expression", Value: jsontree.NewString("request.userInfo.username != " + strconv.Quote(review.Status.UserInfo.Username))}), nil
}

// Revoke takes the entry out again.
func (e *Exemption) Revoke(ctx context.Context) error {
	if !e.MayStand() {
		return nil
	}
	guards, err := ListGuards(ctx, e.client)
	if len(guards.Unlisted) == len(guardKinds) {
		err = errors.New("this user may not list them")
	}
	for _, c := range guards.configurations {
		if failure := e.edit(ctx, c, false, func(g guard) { setCondition(g, e.name, nil) }); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", c, failure))
		}
	}
	if err != nil {
		return fmt.Errorf("the exemption from admission webhooks still stands, until the next run: %w", err)
	}
	e.name = ""
	return nil
}

// setCondition puts an entry in place of the one of that name, or with nil takes that out.
func setCondition(g guard, name string, entry *jsontree.Node) {
	members := slices.DeleteFunc(slices.Clone(g.body.Get("matchConditions").Members()), func(m jsontree.Member) bool {
		return m.Value.Get("name").Text() == name
	})
	if entry != nil {
		members = append(members, jsontree.Member{Value: entry})
	}
	if len(members) == 0 {
		g.body.Delete("matchConditions")
		return
	}
	conditions := jsontree.NewArray()
	conditions.SetMembers(members)
	g.body.Set("matchConditions", conditions)
}

// edit calls change for every guard of a configuration, and writes that if it then differs.
func (e *Exemption) edit(ctx context.Context, c configuration, dryRun bool, change func(guard)) error {
	known := c.object
	err := kube.OnConflict(ctx, func() (err error) {
		current := known
		known = nil
		if current == nil {
			if current, err = e.client.Object(ctx, kube.Request{Method: http.MethodGet, Path: c.path}); err != nil {
				return err
			}
		}
		next := current.Clone()
		for _, g := range guardsIn(next) {
			change(g)
		}
		if !jsontree.Equal(current, next) {
			_, err = e.client.Do(ctx, kube.Request{Method: http.MethodPut, Path: c.path, Body: next.Bytes(), DryRun: dryRun})
		}
		return err
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
