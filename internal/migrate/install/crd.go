// Package install owns the live CRD during a run: which [State] it is in, each change to it,
// the wait until that is in force, and the run's mark on it. It notices if anyone else changes it.
package install

import (
	"context"
	"errors"
	"fmt"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/bridge"
	"github.com/crdshift/crdshift/internal/migrate/lock"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/objects"
)

type (
	definition = apiextensionsv1.CustomResourceDefinition
	crdSpec    = apiextensionsv1.CustomResourceDefinitionSpec
)

// State says which CRD stands.
type State int

const (
	// Original is the one that this process found, unless it knows that for a bridge.
	Original State = iota
	// Unreadable is that one too, if its objects cannot be listed, and so not watched either.
	Unreadable
	// StrictBridge has the versions of both CRDs, and validates as they do.
	StrictBridge
	// Bridge accepts both shapes.
	Bridge
	// Target is the one to end with.
	Target
)

// CRD is one CRD of a run. Its getters and Unchanged are safe for concurrent use while
// nothing changes it.
type CRD struct {
	Name string

	client *kube.Client
	lock   *lock.Lock
	settle kube.Settle

	// found is the CRD as Load read it, and live as last seen. Either is nil if there is none.
	found, live *definition
	state       State
	mark        *marks.Run
}

// New returns a CRD that is still to be loaded.
func New(client *kube.Client, lock *lock.Lock, settle kube.Settle) *CRD {
	return &CRD{Name: lock.CRD, client: client, lock: lock, settle: settle}
}

// Load reads the CRD and its mark.
func (c *CRD) Load(ctx context.Context) (err error) {
	c.found, c.live, c.mark, c.state = nil, nil, nil, Original
	live := new(definition)
	if err := c.client.Get(ctx, c.path(), live); kube.Gone(err, c.Name) {
		return nil
	} else if err != nil {
		return fmt.Errorf("reading CRD %s: %w", c.Name, err)
	}
	c.found, c.live = live, live
	c.mark, err = marks.ReadRun(live.Annotations)
	return c.Wrap(err)
}

// Live returns the CRD as last seen, or nil if there is none.
func (c *CRD) Live() *definition { return c.live }

// Mark returns what the CRD says of the last run on it, or nil.
func (c *CRD) Mark() *marks.Run { return c.mark }

// State says which CRD stands.
func (c *CRD) State() State { return c.state }

// AcceptsBothShapes reports whether a bridge stands under which any object is valid.
func (c *CRD) AcceptsBothShapes() bool { return c.state == Bridge }

// Recognise tells the state of the CRD that was found.
func (c *CRD) Recognise(state State) { c.state = state }

// Has reports whether a spec stands, with whatever caBundle has been injected.
func (c *CRD) Has(spec crdSpec) bool {
	return bridge.SameSpec(c.live.Spec, bridge.WithCA(spec, c.live.Spec))
}

// Endpoint returns where its objects are at a version.
func (c *CRD) Endpoint(version string) objects.Endpoint {
	return objects.NewEndpoint(c.client, c.live, version)
}

// Wrap puts the CRD's name in front of an error, if there is one.
func (c *CRD) Wrap(err error) error {
	if _, named := errors.AsType[*ReplacedError](err); err == nil || named {
		return err
	}
	return fmt.Errorf("CRD %s: %w", c.Name, err)
}

func (c *CRD) path() string { return kube.CRDPath(c.Name) }
