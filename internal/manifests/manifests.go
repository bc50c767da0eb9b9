// Package manifests writes the objects that run crdshift in a cluster: the
// upgrade Job and the conversion webhook.
package manifests

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/files/input"
)

// maxName leaves room within a label's 63 characters for a suffix.
const maxName = 52

const (
	nameLabel      = "app.kubernetes.io/name"
	componentLabel = "app.kubernetes.io/component"
	instanceLabel  = "app.kubernetes.io/instance"
)

// Options are common to the Job and the webhook.
type Options struct {
	// Name is that of the objects. The default comes from the CRDs' group.
	Name string
	// Namespace defaults to the release's under Helm, and else to "default".
	Namespace string
	Image     string
	// ImageValue, under Helm, is the dotted key of a value that overrides Image. The default is crdshift.image.
	ImageValue string
	// PullSecrets name Secrets for the image's registry.
	PullSecrets []string
	// Helm makes the output a template for a chart.
	Helm bool
	// AcceptOldWrites is for CRDs that are to be expanded.
	AcceptOldWrites bool
	// Port is where the pod serves conversions. The default is 9443.
	Port int32
	Custom

	// Documents are what Migrations was loaded from. Both may be empty for a Job.
	Documents  []input.Document
	Migrations *engine.Set
	CRDs       []*apiextensionsv1.CustomResourceDefinition
}

// Bundle is objects to install, in order.
type Bundle struct {
	// Notes are for the person who installs them.
	Notes []string

	Options
	component string
	custom    customization
	objects   []object
	chart     chartTemplate
	// deadline stands in for that of a chart's Jobs.
	deadline string
}

type object interface {
	metav1.Object
	runtime.Object
}

func newBundle(o Options, component string) (*Bundle, error) {
	if len(o.CRDs) == 0 {
		return nil, errors.New("no CRDs: pass --crd")
	}
	if o.Image == "" || strings.ContainsFunc(o.Image, func(r rune) bool { return r <= ' ' }) {
		return nil, fmt.Errorf("--image %q: give the reference of crdshift's image in your registry", o.Image)
	}
	if o.Name == "" {
		group := strings.ReplaceAll(o.CRDs[0].Spec.Group, ".", "-")
		group = strings.TrimRight(group[:min(len(group), maxName-len(component)-1)], "-")
		o.Name = component + "-" + group
	}
	if len(validation.IsDNS1035Label(o.Name)) > 0 || len(o.Name) > maxName {
		return nil, fmt.Errorf("--name %q: use up to %d lower-case letters, digits and hyphens, with a letter first", o.Name, maxName)
	}
	if o.Namespace != "" && len(validation.IsDNS1123Label(o.Namespace)) > 0 {
		return nil, fmt.Errorf("--namespace %q is not the name of a namespace", o.Namespace)
	}
	if o.ImageValue != "" && (!o.Helm || !valueKey.MatchString(o.ImageValue)) {
		return nil, fmt.Errorf("--image-value %q: it is for Helm templates, and takes a key such as crdshift.image", o.ImageValue)
	}
	if o.Port = cmp.Or(o.Port, defaultPort); o.Port < 1024 || o.Port > 65535 {
		return nil, fmt.Errorf("--port %d: use one from 1024 to 65535, as the pod is not root", o.Port)
	}
	custom, err := o.parse()
	if err != nil {
		return nil, err
	}
	if o.Helm {
		o.Namespace = cmp.Or(o.Namespace, releaseNamespace)
	}
	o.Namespace = cmp.Or(o.Namespace, metav1.NamespaceDefault)
	b := &Bundle{Options: o, component: component, custom: custom}
	if o.Helm {
		b.declareValues()
	}
	return b, nil
}

func (b *Bundle) add(objects ...object) { b.objects = append(b.objects, objects...) }

// selector matches this bundle's pods alone: the component tells a Job from a webhook.
func (b *Bundle) selector() map[string]string {
	return map[string]string{nameLabel: "crdshift", componentLabel: b.component, instanceLabel: b.Name}
}

func (b *Bundle) meta(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: namespace, Name: name,
		Labels: labels.Merge(b.custom.labels, b.selector()), Annotations: maps.Clone(b.custom.annotations),
	}
}

// YAML returns the objects as one stream of documents.
func (b *Bundle) YAML() ([]byte, error) {
	var out bytes.Buffer
	for _, o := range b.objects {
		if o.GetObjectKind().GroupVersionKind().Empty() {
			kinds, _, err := scheme.Scheme.ObjectKinds(o)
			if err != nil {
				return nil, err
			}
			o.GetObjectKind().SetGroupVersionKind(kinds[0])
		}
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(o)
		if err != nil {
			return nil, err
		}
		delete(fields, "status")
		if b.Helm {
			b.openToValues(o, fields)
		}
		text, err := yaml.Marshal(fields)
		if err != nil {
			return nil, err
		}
		out.WriteString("---\n")
		out.Write(text)
	}
	if b.Helm {
		return b.chart.render(out.String())
	}
	return out.Bytes(), nil
}
