package simulator

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/google/cel-go/cel"
	celtypes "github.com/google/cel-go/common/types"
	"github.com/google/cel-go/ext"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// uptake is how long a changed policy takes to come into force.
const uptake = 100 * time.Millisecond

type policy = admissionv1.ValidatingAdmissionPolicy

func (c *Cluster) takeUpPoliciesSoon() {
	time.AfterFunc(uptake, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.policies = nil
		for name, data := range c.etcd[policies] {
			if c.etcd[bindings][name] != nil { // a binding has its policy's name
				var p policy
				must(json.Unmarshal(data, &p))
				c.policies = append(c.policies, p)
			}
		}
	})
}

// admit returns the refusal of a policy. An expression that fails refuses nothing, as with failurePolicy: Ignore.
func (c *Cluster) admit(r call, old, next object) *apierrors.StatusError {
	operation := admissionv1.Update
	if old == nil {
		operation = admissionv1.Create
	} else if next == nil {
		operation = admissionv1.Delete
	}
	request := object{"operation": string(operation), "name": r.Name, "resource": object{"resource": r.Resource}, "options": object{}}
	for key, value := range map[string]string{"namespace": r.Namespace, "subResource": r.Subresource} {
		if value != "" {
			request[key] = value
		}
	}
	if r.manager() != "" {
		request["options"] = object{"fieldManager": r.manager()}
	}
	variables := object{"request": request, "object": next, "oldObject": old}
	matches := func(rule admissionv1.NamedRuleWithOperations) bool {
		return slices.Contains(rule.Operations, operation) && slices.Contains(rule.Resources, path.Join(r.Resource, r.Subresource)) &&
			(len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, r.Name))
	}
	exempts := func(condition admissionv1.MatchCondition) bool { return !is(true, condition.Expression, variables) }
	for _, p := range c.policies {
		if !slices.ContainsFunc(p.Spec.MatchConstraints.ResourceRules, matches) || slices.ContainsFunc(p.Spec.MatchConditions, exempts) {
			continue
		}
		for _, v := range p.Spec.Validations {
			if is(false, v.Expression, variables) {
				return apierrors.NewForbidden(r.groupResource(), r.Name, fmt.Errorf("ValidatingAdmissionPolicy '%s' with binding '%[1]s' denied request: %s", p.Name, v.Message))
			}
		}
	}
	return nil
}

var (
	environment = sync.OnceValues(func() (*cel.Env, error) { return cel.NewEnv(cel.OptionalTypes(), ext.Strings()) })
	// programs holds them by their text.
	programs sync.Map
)

// is reports whether an expression has a value.
func is(want bool, expression string, variables object) bool {
	program, known := programs.Load(expression)
	if !known {
		env, err := environment()
		must(err)
		ast, issues := env.Parse(expression)
		must(issues.Err())
		program, err = env.Program(ast)
		must(err)
		programs.Store(expression, program)
	}
	value, _, _ := program.(cel.Program).Eval(variables)
	return value == celtypes.Bool(want)
}
