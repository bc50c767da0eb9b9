package webhook_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/crdshift/crdshift/conversion"
	"github.com/crdshift/crdshift/conversion/webhook"
)

func ExampleNewHandler() {
	files := os.DirFS("../../testdata/across-versions") // an operator would use go:embed
	converter, err := conversion.Load(files)
	if err != nil {
		log.Fatal(err)
	}
	crds, err := conversion.LoadCRDs(files)
	if err != nil {
		log.Fatal(err)
	}
	handler, err := webhook.NewHandler(converter, webhook.Options{CRDs: crds})
	if err != nil {
		log.Fatal(err)
	}

	reply := httptest.NewRecorder()
	handler.ServeHTTP(reply, httptest.NewRequest(http.MethodPost, webhook.Path, strings.NewReader(`{
		"apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview",
		"request": {"uid": "1", "desiredAPIVersion": "example.com/v2", "objects": [
			{"apiVersion": "example.com/v1", "kind": "Widget", "spec": {"size": 3}}]}}`)))
	fmt.Println(reply.Body)
	// Output: {"kind":"ConversionReview","apiVersion":"apiextensions.k8s.io/v1","response":{"uid":"1","result":{"status":"Success"},"convertedObjects":[{"apiVersion":"example.com/v2","kind":"Widget","spec":{"scale":{"replicas":3}}}]}}
}

func ExampleHandler_SetupWithManager() {
	converter, err := conversion.Load(os.DirFS("../../testdata/across-versions"))
	if err != nil {
		log.Fatal(err)
	}
	handler, err := webhook.NewHandler(converter, webhook.Options{})
	if err != nil {
		log.Fatal(err)
	}
	// An operator has its manager already, made with ctrl.GetConfigOrDie().
	mgr, err := manager.New(&rest.Config{}, manager.Options{Metrics: metricsserver.Options{BindAddress: "0"}})
	if err != nil {
		log.Fatal(err)
	}

	handler.SetupWithManager(mgr)

	_, pattern := mgr.GetWebhookServer().WebhookMux().Handler(httptest.NewRequest(http.MethodPost, "/convert", nil))
	fmt.Println("mounted at", pattern)
	// Output: mounted at /convert
}
