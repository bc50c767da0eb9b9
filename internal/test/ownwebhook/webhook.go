// Package ownwebhook asks a project's own conversion webhook what it makes of generated objects.
package ownwebhook

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/cert"

	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// Webhook is safe for concurrent use.
type Webhook struct {
	address *url.URL
	client  *http.Client
}

// timeout is the API server's for a conversion.
const timeout = 30 * time.Second

// At returns the webhook at a URL, which is all that it ever calls: it uses no proxy and follows no redirect.
// ca may be nil, for the system's.
func At(address string, ca []byte) (*Webhook, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || parsed.Scheme != "https" && parsed.Scheme != "http" {
		return nil, fmt.Errorf("%q is no URL of a webhook, such as https://localhost:9443/convert", address)
	}
	transport := &http.Transport{TLSClientConfig: &tls.Config{}}
	if ca != nil {
		if transport.TLSClientConfig.RootCAs, err = cert.NewPoolFromBytes(ca); err != nil {
			return nil, fmt.Errorf("the webhook's CA: %w", err)
		}
	}
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Webhook{parsed, &http.Client{Transport: transport, CheckRedirect: stay, Timeout: timeout}}, nil
}

// In returns the webhook that a handler serves, which gets its requests at /convert.
func In(handler http.Handler) *Webhook {
	return &Webhook{&url.URL{Scheme: "https", Host: "localhost", Path: "/convert"}, &http.Client{Transport: inProcess{handler}}}
}

type inProcess struct{ http.Handler }

func (h inProcess) RoundTrip(request *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	h.ServeHTTP(recorder, request)
	return recorder.Result(), nil
}

// Refusal is a webhook's answer that it cannot convert an object.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// convert returns an object at another apiVersion, or a Refusal.
func (w *Webhook) convert(ctx context.Context, object *jsontree.Node, apiVersion string) (*jsontree.Node, error) {
	review := apiextensionsv1.ConversionReview{
		TypeMeta: metav1.TypeMeta{APIVersion: apiextensionsv1.SchemeGroupVersion.String(), Kind: "ConversionReview"},
		Request:  &apiextensionsv1.ConversionRequest{UID: "crdshift", DesiredAPIVersion: apiVersion, Objects: []runtime.RawExtension{{Raw: object.Bytes()}}},
	}
	answer, err := w.post(ctx, review)
	switch {
	case err != nil:
		return nil, fmt.Errorf("asking %s: %w", w.address.Redacted(), err)
	case answer.Result.Status != metav1.StatusSuccess:
		return nil, Refusal(fmt.Sprintf("%.300s", answer.Result.Message))
	case len(answer.ConvertedObjects) != 1:
		return nil, fmt.Errorf("%s answers with %d objects for one", w.address.Redacted(), len(answer.ConvertedObjects))
	}
	return jsontree.Parse(answer.ConvertedObjects[0].Raw)
}

func (w *Webhook) post(ctx context.Context, review apiextensionsv1.ConversionReview) (*apiextensionsv1.ConversionResponse, error) {
	body, _ := json.Marshal(review) // its object is JSON
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.address.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json")
	response, err := w.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("it answers %s", response.Status)
	}
	if body, err = input.ReadAll("its answer", response.Body); err != nil {
		return nil, err
	}
	var answer apiextensionsv1.ConversionReview
	if err := json.Unmarshal(body, &answer); err != nil || answer.Response == nil {
		return nil, errNoReview
	}
	return answer.Response, nil
}

var errNoReview = errors.New("its answer is no ConversionReview")
