package guard

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/internal/migrate/marks"
)

func TestGuardFormat1Opens(t *testing.T) {
	const record = `{"format":1,"uid":"u","version":"v1","includes":"m","fields":["spec.b"],"moves":[{"from":"spec.a","to":"spec.b"}],"expanded":true,
		"operators":[{"namespace":"ops","resource":"deployments","name":"operator","replicas":2,"release":"r"}]}`
	c := &definition{ObjectMeta: metav1.ObjectMeta{UID: "u"}}
	got, err := (&Guard{record: record}).Terms(c)
	want := Terms{
		Format: 1, UID: "u", Version: "v1", Includes: "m", Fields: []string{"spec.b"}, Moves: []Move{{From: "spec.a", To: "spec.b"}}, Expanded: true,
		Operators: []marks.Workload{{Namespace: "ops", Resource: "deployments", Name: "operator", Replicas: 2, Release: "r"}},
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
	if _, err := (&Guard{record: strings.Replace(record, `"format":1`, `"format":2`, 1)}).Terms(c); err == nil {
		t.Error("a later format was taken")
	}
}
