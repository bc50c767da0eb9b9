package objects

import (
	"context"
	"fmt"
	"net/http"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/plan"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// Emitter creates the objects of emit steps. It is safe for concurrent use.
type Emitter struct {
	Client *kube.Client
	// Targets are the run's CRDs, which may not be installed yet, and Schemas are theirs.
	Targets []*definition
	Schemas *crd.Schemas

	// resources caches where other kinds are served.
	resources sync.Map
}

// Plan returns those of a source's emitted objects that have to be written. history is the source's.
func (m *Emitter) Plan(ctx context.Context, source *jsontree.Node, emitted [][]byte, history journal.History, notes *problem.List) (emits []journal.Emitted, _ error) {
	for _, data := range emitted {
		e, err := m.locate(ctx, data, source.Get("kind").Text()+"/"+source.Get("metadata", "name").Text())
		if err != nil {
			return nil, err
		}
		found, err := m.Client.Object(ctx, kube.Request{Method: http.MethodGet, Path: e.Path, Paced: true})
		switch {
		case apierrors.IsNotFound(err):
			emits = append(emits, e)
		case err != nil:
			return nil, emitFault(err, e)
		case !isEmittedFrom(found, e):
			warnKept(notes, e)
		case holdsOwnership(found), len(emittedEarlier(history, e)) > 0: // it is half made, or its source may have been edited since
			emits = append(emits, e)
		}
	}
	return emits, nil
}

// emittedEarlier returns what the run has meant to write to the same place.
func emittedEarlier(history journal.History, e journal.Emitted) (earlier []*jsontree.Node) {
	for _, entry := range history.Entries {
		for _, other := range entry.Emits {
			if other.Path == e.Path {
				earlier = append(earlier, other.Object.Clone())
			}
		}
	}
	return earlier
}

// locate finds where an emitted object goes, and checks it if its CRD is part of the run.
func (m *Emitter) locate(ctx context.Context, data []byte, source string) (e journal.Emitted, err error) {
	if e.Object, err = jsontree.Parse(data); err != nil {
		return e, err
	}
	metadata := e.Object.Get("metadata")
	if !metadata.Get("annotations").Is(jsontree.Object) {
		metadata.Set("annotations", jsontree.NewObject())
	}
	metadata.Get("annotations").Set(marks.EmittedAnnotation, jsontree.NewString(source))
	gvk := cr.Kind(e.Object)
	resource, err := m.resourceFor(ctx, gvk)
	if err != nil {
		return e, err
	}
	if !resource.Namespaced {
		metadata.Delete("namespace")
	} else if metadata.Get("namespace") == nil {
		return e, problem.New(problem.EmitFailed, "the emitted %s needs a namespace, and its source has none", gvk.Kind).WithCure("give it metadata.namespace")
	}
	e.Path = kube.Path(resource.GroupVersionResource, metadata.Get("namespace").Text(), metadata.Get("name").Text())
	if target := m.Schemas.Get(gvk); target != nil {
		if faults := plan.JudgeEmitted(target, e.Object); faults != nil {
			return e, faults
		}
	}
	return e, nil
}

func (m *Emitter) resourceFor(ctx context.Context, gvk schema.GroupVersionKind) (kube.Resource, error) {
	if target := m.Schemas.Get(gvk); target != nil {
		plural := crd.Find(m.Targets, gvk.GroupKind()).Spec.Names.Plural
		return kube.Resource{GroupVersionResource: gvk.GroupVersion().WithResource(plural), Namespaced: target.Namespaced()}, nil
	}
	if known, ok := m.resources.Load(gvk); ok {
		return known.(kube.Resource), nil
	}
	resource, err := m.Client.ResourceFor(ctx, gvk)
	if err != nil {
		return resource, fmt.Errorf("an emit step makes a %s: %w; if it has a CRD, pass that with --crd", gvk.Kind, err)
	}
	m.resources.Store(gvk, resource)
	return resource, nil
}
