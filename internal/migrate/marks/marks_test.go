package marks

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// This is what clusters hold. It has to open in every later release.
const runFormat1 = `{"format":1,"id":"20260101-000000000-aaaa","state":"finished","migrations":"5d05646d1c5477a3","generation":3,` +
	`"storedAs":"v1","namespace":"shop","exempts":true,"stopped":[{"namespace":"shop","resource":"deployments","name":"op","replicas":2}]}`

func TestRunFormat1Opens(t *testing.T) {
	got, err := ReadRun(map[string]string{RunAnnotation: runFormat1})
	want := &Run{
		Format: 1, ID: "20260101-000000000-aaaa", State: Finished, Migrations: "5d05646d1c5477a3", Generation: 3, StoredAs: "v1",
		Namespace: "shop", Exempts: true, Stopped: []Workload{{Namespace: "shop", Resource: "deployments", Name: "op", Replicas: 2}},
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
	_, err = ReadRun(map[string]string{RunAnnotation: `{"format":2}`})
	if err == nil || !strings.Contains(err.Error(), "use a newer crdshift") {
		t.Errorf("a later format gives %v", err)
	}
}

// This too is what clusters hold.
const linkFormat1 = `{"format":1,"crd":"widgets.example.com","name":"shop/a","run":"20260101-000000000-aaaa","uid":"u",` +
	`"original":{"spec":"1","metadata":"2","status":"3"},"copy":{"spec":"4","metadata":"5"},"pending":true}`

func TestLinkFormat1(t *testing.T) {
	link, err := ReadLink(linkFormat1)
	want := &Link{
		Format: 1, CRD: "widgets.example.com", Name: "shop/a", Run: "20260101-000000000-aaaa", UID: "u",
		Original: Digests{Spec: "1", Metadata: "2", Status: "3"}, Copy: Digests{Spec: "4", Metadata: "5"}, Pending: true,
	}
	if diff := cmp.Diff(want, link); err != nil || diff != "" || link.String() != linkFormat1 {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
	if _, err := ReadLink(`{"format":2}`); err == nil || !strings.Contains(err.Error(), "use a newer crdshift") {
		t.Errorf("format 2 gives %v", err)
	}
}
