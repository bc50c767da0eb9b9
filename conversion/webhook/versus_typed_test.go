package webhook_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/conversion"
	typedwebhook "sigs.k8s.io/controller-runtime/pkg/webhook/conversion"
)

// The peer: a conversion webhook as kubebuilder scaffolds it. v2 is the hub, v1
// differs from it by one rename, and v1alpha1 by the ten steps of tenSteps.

const (
	versusGroup = "bench.crdshift.dev"
	// typedStash holds the whole source object, as Cluster API's conversion data does.
	typedStash = versusGroup + "/conversion-data"
)

type appStatus struct {
	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
}

type appStorage struct {
	Class string `json:"class,omitempty"`
	Size  string `json:"size,omitempty"`
}

type appV2 struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Replicas       int32                  `json:"replicas,omitempty"`
		Strategy       string                 `json:"strategy,omitempty"`
		Storage        *appStorage            `json:"storage,omitempty"`
		Hosts          []string               `json:"hosts,omitempty"`
		TimeoutSeconds int64                  `json:"timeoutSeconds,omitempty"`
		Parameters     []corev1.EnvVar        `json:"parameters,omitempty"`
		Address        string                 `json:"address,omitempty"`
		Priority       string                 `json:"priority,omitempty"`
		Template       corev1.PodTemplateSpec `json:"template"`
	} `json:"spec"`
	Status appStatus `json:"status"`
}

type appV1 struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Size           int32                  `json:"size,omitempty"`
		Strategy       string                 `json:"strategy,omitempty"`
		Storage        *appStorage            `json:"storage,omitempty"`
		Hosts          []string               `json:"hosts,omitempty"`
		TimeoutSeconds int64                  `json:"timeoutSeconds,omitempty"`
		Parameters     []corev1.EnvVar        `json:"parameters,omitempty"`
		Address        string                 `json:"address,omitempty"`
		Priority       string                 `json:"priority,omitempty"`
		Template       corev1.PodTemplateSpec `json:"template"`
	} `json:"spec"`
	Status appStatus `json:"status"`
}

type appV1alpha1 struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Size           int32                  `json:"size,omitempty"`
		Strategy       string                 `json:"strategy,omitempty"`
		StorageClass   string                 `json:"storageClass,omitempty"`
		StorageSize    string                 `json:"storageSize,omitempty"`
		Hosts          string                 `json:"hosts,omitempty"`
		TimeoutSeconds string                 `json:"timeoutSeconds,omitempty"`
		Parameters     map[string]string      `json:"parameters,omitempty"`
		Legacy         string                 `json:"legacy,omitempty"`
		Port           int                    `json:"port,omitempty"`
		Template       corev1.PodTemplateSpec `json:"template"`
	} `json:"spec"`
	Status appStatus `json:"status"`
}

// The webhook never copies an object, and is only asked for the hub.
func (*appV2) DeepCopyObject() runtime.Object         { panic("not measured") }
func (*appV1) DeepCopyObject() runtime.Object         { panic("not measured") }
func (*appV1alpha1) DeepCopyObject() runtime.Object   { panic("not measured") }
func (*appV1) ConvertFrom(conversion.Hub) error       { panic("not measured") }
func (*appV1alpha1) ConvertFrom(conversion.Hub) error { panic("not measured") }

func (*appV2) Hub() {}

func (src *appV1) ConvertTo(hub conversion.Hub) error {
	dst := hub.(*appV2)
	dst.ObjectMeta, dst.Status = src.ObjectMeta, src.Status
	from, to := &src.Spec, &dst.Spec
	to.Replicas = from.Size
	to.Strategy, to.Storage, to.Hosts, to.TimeoutSeconds = from.Strategy, from.Storage, from.Hosts, from.TimeoutSeconds
	to.Parameters, to.Address, to.Priority, to.Template = from.Parameters, from.Address, from.Priority, from.Template
	return nil
}

func (src *appV1alpha1) ConvertTo(hub conversion.Hub) error {
	dst := hub.(*appV2)
	dst.ObjectMeta, dst.Status = src.ObjectMeta, src.Status
	from, to := &src.Spec, &dst.Spec
	to.Template = from.Template
	to.Replicas = from.Size
	to.Storage = &appStorage{Class: from.StorageClass, Size: from.StorageSize}
	switch to.Strategy = from.Strategy; from.Strategy {
	case "rolling":
		to.Strategy = "RollingUpdate"
	case "recreate":
		to.Strategy = "Recreate"
	}
	to.Hosts = []string{from.Hosts}
	timeout, err := time.ParseDuration(from.TimeoutSeconds)
	if err != nil {
		return err
	}
	to.TimeoutSeconds = int64(timeout / time.Second)
	for _, name := range slices.Sorted(maps.Keys(from.Parameters)) {
		to.Parameters = append(to.Parameters, corev1.EnvVar{Name: name, Value: from.Parameters[name]})
	}
	to.Address = src.Name + ":" + strconv.Itoa(from.Port)

	// Cheaper than Cluster API, which goes through an unstructured copy.
	bare := *src
	bare.ObjectMeta = metav1.ObjectMeta{}
	data, err := json.Marshal(&bare)
	if err != nil {
		return fmt.Errorf("stashing %s: %w", src.Name, err)
	}
	metav1.SetMetaDataAnnotation(&dst.ObjectMeta, typedStash, string(data))
	return nil
}

func typedHandler() http.Handler {
	scheme := runtime.NewScheme()
	for version, obj := range map[string]runtime.Object{"v1alpha1": &appV1alpha1{}, "v1": &appV1{}, "v2": &appV2{}} {
		scheme.AddKnownTypeWithName(schema.GroupVersionKind{Group: versusGroup, Version: version, Kind: "App"}, obj)
	}
	return typedwebhook.NewWebhookHandler(scheme, typedwebhook.NewRegistry())
}
