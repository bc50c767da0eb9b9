//go:build e2e

package doctor_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"

	"github.com/crdshift/crdshift/internal/doctor"
	"github.com/crdshift/crdshift/internal/doctor/hazard"
	"github.com/crdshift/crdshift/internal/testutil/testcluster"
)

func TestStaleStoredVersion(t *testing.T) {
	s := parallelSite(t)
	s.install(widgets(version("v1", stored, sized)))
	s.apply(widget("name: a", "size: 1"))
	s.change(widgets(version("v1", served, sized), version("v2", stored, sized)))
	s.healthy(named)
	s.write("new.yaml", widgets(version("v2", stored, sized)))
	s.finds("--crd DIR/new.yaml", doctor.StaleVersion, "stored as v1, which the coming CRD does not serve")
	s.finds("--crd DIR/new.yaml", doctor.StaleVersion, "managedFields name v1, which the coming CRD lacks")

	s.change(widgets(version("v1", unserved, sized), version("v2", stored, sized)))
	s.cure(s.finds(named, doctor.StaleVersion, "stored as v1, which is no longer served"))
	s.healthy(named)
}

// Its cure lists every kind, so it cannot run beside the tests that break theirs.
func TestStaleManagedFieldsAndOwnerReferences(t *testing.T) {
	s := newSite(t)
	s.install(widgets(version("v1", served, sized), version("v2", stored, sized)))
	s.apply(widget("name: a", "size: 1"))
	uid := s.sh("kubectl get -n NS widgets.v2.GROUP a -o jsonpath={.metadata.uid}")
	s.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: child, ownerReferences: [{apiVersion: GROUP/v1, kind: Widget, name: a, uid: '" + uid + "'}]}}")
	s.change(widgets(version("v2", stored, sized)))

	s.cure(s.finds(named, doctor.StaleVersion, "(error)", "managedFields name v1", "Widget NS/a (manager kubectl)"))
	s.cure(s.finds(named, doctor.StaleVersion, "owner references name v1", "ConfigMap NS/child"))
	s.healthy(named)
	s.apply(strings.Replace(widget("name: a", "size: 2"), "/v1", "/v2", 1))
}

func TestStaleHelmRecord(t *testing.T) {
	s := parallelSite(t)
	s.install(widgets(version("v1", served, sized), version("v2", stored, sized)))
	s.write("chart/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}")
	s.write("chart/templates/widget.yaml", "apiVersion: GROUP/v1\nkind: Widget\nmetadata: {name: a}\n")
	s.write("chart/templates/secret.yaml", "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData: {password: hunter2}\n")
	s.sh("helm install app DIR/chart -n NS")
	s.write("new.yaml", widgets(version("v2", stored, sized)))
	if h := s.foresees("DIR/new.yaml", hazard.StaleVersion, "release NS/app names Widget v1, which the coming CRD does not serve"); h.Blocks {
		t.Error("a stranded release does not keep migrate from finishing")
	}
	s.change(widgets(version("v1", unserved, sized), version("v2", stored, sized)))

	f := s.finds(named, doctor.StaleVersion, "Secret NS/sh.helm.release.v1.app.v1", "release NS/app names Widget v1")
	if text := printed(s.doctor(named)); strings.Contains(text, "hunter2") {
		t.Errorf("it prints a Secret's data:\n%s", text)
	}
	s.cure(f)
	s.healthy(named)
	s.sh("sed -i.bak s,/v1,/v2, DIR/chart/templates/widget.yaml; rm DIR/chart/templates/*.bak; helm upgrade app DIR/chart -n NS")
	s.foreseesNothing("DIR/new.yaml")
}

func TestALostVersionIsCuredByMigrate(t *testing.T) {
	s := parallelSite(t)
	s.install(widgets(version("v1", stored, sized)))
	s.apply(widget("name: a", "size: 1"))
	s.change(widgets(version("v1", served, sized), version("v2", stored, sized)))
	s.sh(`kubectl patch crd widgets.GROUP --subresource=status --type=merge -p '{"status":{"storedVersions":["v2"]}}'`)
	s.change(widgets(version("v2", stored, sized)))
	s.cure(s.finds(named, doctor.ConversionFailing, "stored as v1, which has left the CRD", "crdshift migrate"))
	s.healthy(named)
}

// It runs alone, as --fix-owner-references refuses while any kind cannot be listed.
func TestConversionFailing(t *testing.T) {
	s := newSite(t)
	s.install(widgets(version("v1", stored, sized), version("v2", served, sized)))
	s.sh(`kubectl patch crd widgets.GROUP --type=merge -p '{"spec":{"conversion":{"strategy":"Webhook","webhook":{"conversionReviewVersions":["v1"],
		"clientConfig":{"service":{"namespace":"NS","name":"hook"}}}}}}'`)
	s.finds(named, doctor.ConversionFailing, "(warning)", "no objects yet", "Service NS/hook does not exist")

	address := fmt.Sprintf("127.0.0.1:%d", testcluster.FreePort(t))
	s.sh(`kubectl patch crd widgets.GROUP --type=json -p '[{"op":"replace","path":"/spec/conversion/webhook/clientConfig","value":{"url":"https://` + address + `/convert"}}]'`)
	s.write("a.yaml", "---\n"+widget("name: a", "size: 1"))
	s.sh("kubectl create -n NS --validate=false -f DIR/a.yaml")
	s.finds(named, doctor.ConversionFailing, "(error)", "cannot be listed at v2", "connection refused")

	s.sh(`kubectl patch crd widgets.GROUP --type=merge -p '{"spec":{"conversion":{"webhook":{"clientConfig":{"url":"https://` + address + `/crdshift-run"}}}}}'`)
	s.finds(named, doctor.ConversionFailing, "hosted this webhook", "Run that same command again, or roll back")
	s.sh(`kubectl patch crd widgets.GROUP --type=merge -p '{"spec":{"conversion":{"webhook":{"clientConfig":{"url":"https://` + address + `/convert"}}}}}'`)

	// With no flag for it, serve finds the CRD by its URL and injects the CA.
	s.write("migration.yaml", strings.Replace(migration(""), "to: v1", "to: v2", 1))
	serve := s.cluster.Shell(t, s.expand("exec crdshift serve -n NS -m DIR/migration.yaml --listen "+address))
	if err := serve.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = serve.Wait() })
	s.healthy(named)
	s.sh("kubectl delete crd widgets.GROUP")
}

// convertAllButThirteen is a webhook whose error names no object.
func convertAllButThirteen(w http.ResponseWriter, r *http.Request) {
	var review apiextensionsv1.ConversionReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	reply := &apiextensionsv1.ConversionResponse{UID: review.Request.UID, Result: metav1.Status{Status: metav1.StatusSuccess}}
	for _, o := range review.Request.Objects {
		if bytes.Contains(o.Raw, []byte(`"size":13`)) {
			reply.Result = metav1.Status{Status: metav1.StatusFailure, Message: "bad size"}
		}
		var fields map[string]any
		_ = json.Unmarshal(o.Raw, &fields)
		fields["apiVersion"] = review.Request.DesiredAPIVersion
		o.Raw, _ = json.Marshal(fields)
		reply.ConvertedObjects = append(reply.ConvertedObjects, o)
	}
	review.Request, review.Response = nil, reply
	_ = json.NewEncoder(w).Encode(review)
}

// It runs alone, for the same reason.
func TestItNamesTheObjectsThatFailConversion(t *testing.T) {
	s := newSite(t)
	server := httptest.NewTLSServer(http.HandlerFunc(convertAllButThirteen))
	defer server.Close()
	s.install(widgets(version("v1", stored, sized), version("v2", served, sized)))
	s.apply(widget("name: a", "size: 1"), widget("name: b", "size: 13"), widget("name: c", "size: 1"), widget("name: d", "size: 13"))
	ca, _ := certutil.EncodeCertificates(server.Certificate())
	s.cluster.Run(t, s.expand("kubectl patch crd widgets.GROUP")+` --type=merge -p '{"spec":{"conversion":{"strategy":"Webhook","webhook":{"conversionReviewVersions":["v1"],
		"clientConfig":{"url":"`+server.URL+`","caBundle":"`+base64.StdEncoding.EncodeToString(ca)+`"}}}}}'`)

	f := s.finds(named, doctor.ConversionFailing, "Widget NS/b cannot be converted to v2", "Widget NS/d cannot be converted to v2")
	if n := strings.Count(strings.Join(f.Evidence, "\n"), "cannot be converted to"); n != 2 {
		t.Errorf("it blames %d objects: %q", n, f.Evidence)
	}
	s.sh("kubectl delete -n NS widgets.v1.GROUP b d --wait=false")
	s.healthy(named)
	s.sh("kubectl delete crd widgets.GROUP")
}

func TestObjectsThatHoldAnUnservedVersion(t *testing.T) {
	s := parallelSite(t)
	holding := "properties: {base: {type: object, x-kubernetes-preserve-unknown-fields: true}}"
	s.install(widgets(version("v1", stored, holding), version("v2", served, holding)))
	s.apply(widget("name: a", "base: {refs: [{apiVersion: GROUP/v2, kind: Widget, name: b}]}"), widget("name: b", "base: {apiVersion: GROUP/v1, kind: Widget}"))
	s.healthy(named)
	s.change(widgets(version("v1", stored, holding), version("v2", unserved, holding)))
	found := s.finds(named, doctor.StaleVersion, "other objects hold a Widget, or a reference to one, at v2", "Widget NS/a")
	if strings.Contains(found.Evidence[0], "/b") {
		t.Errorf("the evidence is %v", found.Evidence)
	}
}
