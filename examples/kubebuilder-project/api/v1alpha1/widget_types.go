// Package v1alpha1 is the first version of the Widget API.
// +groupName=example.com
package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// WidgetSpec is what a user asks for.
type WidgetSpec struct {
	// How many pods to run.
	Size int32 `json:"size,omitempty"`
	// Turns encryption off.
	DisableTLS *bool `json:"disableTLS,omitempty"`
}

// Widget is a small web server.
// +kubebuilder:object:root=true
type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec WidgetSpec `json:"spec"`
}
