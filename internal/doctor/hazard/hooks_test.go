package hazard

import (
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestRulesMatchResourcesAsTheAPIServerDoes(t *testing.T) {
	for pattern, want := range map[string][2]bool{ // the resource, and its status
		"widgets": {true, false}, "*": {true, false}, "*/*": {true, true}, "widgets/*": {true, true},
		"widgets/status": {false, true}, "*/status": {false, true}, "gadgets": {},
	} {
		rules := []admissionv1.RuleWithOperations{{
			Operations: []admissionv1.OperationType{admissionv1.Update},
			Rule:       admissionv1.Rule{APIGroups: []string{"example.com"}, Resources: []string{pattern}},
		}}
		widgets := schema.GroupResource{Group: "example.com", Resource: "widgets"}
		if got := [2]bool{RulesMatch(rules, admissionv1.Update, widgets, ""), RulesMatch(rules, admissionv1.Update, widgets, "status")}; got != want {
			t.Errorf("%s: got %v, want %v", pattern, got, want)
		}
		if RulesMatch(rules, admissionv1.Create, widgets, "") || RulesMatch(rules, admissionv1.Update, schema.GroupResource{Resource: "widgets"}, "") {
			t.Errorf("%s matches another operation or group", pattern)
		}
	}
}
