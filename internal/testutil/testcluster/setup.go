package testcluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensionsclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

// InstallCRD creates a CRD and waits until it serves. It does not change crd.
func (c *Cluster) InstallCRD(tb testing.TB, crd *apiextensionsv1.CustomResourceDefinition) {
	tb.Helper()
	client := apiextensionsclient.NewForConfigOrDie(c.Config)
	if _, err := client.CustomResourceDefinitions().Create(tb.Context(), crd, metav1.CreateOptions{}); err != nil {
		tb.Fatalf("creating CRD %s: %v", crd.Name, err)
	}
	Eventually(tb, func() error {
		live, err := client.CustomResourceDefinitions().Get(tb.Context(), crd.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if !apihelpers.IsCRDConditionTrue(live, apiextensionsv1.Established) {
			return fmt.Errorf("CRD %s is not established: %v", crd.Name, live.Status.Conditions)
		}
		for _, v := range live.Spec.Versions {
			if v.Served {
				return c.serves(tb.Context(), schema.GroupVersionResource{Group: live.Spec.Group, Version: v.Name, Resource: live.Spec.Names.Plural})
			}
		}
		return nil
	})
}

// serves returns nil once a resource can be listed, and kubectl would find it.
func (c *Cluster) serves(ctx context.Context, resource schema.GroupVersionResource) error {
	client := discovery.NewDiscoveryClientForConfigOrDie(c.Config)
	_, lists, err := client.ServerGroupsAndResources()
	for _, list := range lists {
		if list.GroupVersion == resource.GroupVersion().String() &&
			slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == resource.Resource }) {
			return client.RESTClient().Get().AbsPath("/apis", list.GroupVersion, resource.Resource).Param("limit", "1").Do(ctx).Error()
		}
	}
	return errors.Join(fmt.Errorf("discovery does not list %s", resource), err)
}

// Namespace makes sure that a namespace exists. The embedded server needs none.
func (c *Cluster) Namespace(tb testing.TB, name string) {
	tb.Helper()
	if !c.Full {
		return
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	_, err := corev1client.NewForConfigOrDie(c.Config).Namespaces().Create(tb.Context(), namespace, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		tb.Fatalf("creating namespace %s: %v", name, err)
	}
}

// AsServiceAccount returns a config with a real token of an existing service
// account. It needs the full server.
func (c *Cluster) AsServiceAccount(ctx context.Context, namespace, name string) (*rest.Config, error) {
	token, err := corev1client.NewForConfigOrDie(c.Config).ServiceAccounts(namespace).
		CreateToken(ctx, name, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("service account %s/%s: %w", namespace, name, err)
	}
	config := rest.AnonymousClientConfig(c.Config)
	config.BearerToken = token.Status.Token
	return config, nil
}

// Eventually calls try until it returns nil, and fails the test with its last
// error after a minute.
func Eventually(tb testing.TB, try func() error) {
	tb.Helper()
	deadline := time.Now().Add(time.Minute)
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		err := try()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			tb.Fatalf("after a minute: %v", err)
		}
		time.Sleep(pause)
	}
}

// FreePort returns a port that was free on loopback a moment ago.
func FreePort(tb testing.TB) int {
	tb.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		tb.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}
