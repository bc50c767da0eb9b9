//go:build e2e

package migrations_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/crdshift/crdshift/migrations"
)

// After a first run, tools and people do all this in any order, with default flags. No value may leave etcd.
func TestNoOrderOfApplyingLosesAValue(t *testing.T) {
	t.Parallel()
	for _, seed := range seeds(t, 3) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			a := newAnyOrder(newWorldWithHold(t))
			random := rand.New(rand.NewPCG(uint64(seed), 4))
			actions := []func(shape){a.applyCRD, a.applyCompatibleCRD, a.run, a.applyManifest, a.writeStatus}
			for range 20 {
				actions[random.IntN(len(actions))](shape(random.IntN(2)))
				a.wantValues()
			}
		})
	}
}

type anyOrder struct {
	*world
	crds [2]*definition
	// shape is the one that the last run has left. size and ready are the last values that were acknowledged.
	shape       shape
	size, ready int
	done        []string
}

var sizeField, readyField = [2]string{"size", "replicas"}, [2]string{"ready", "available"}

func newAnyOrder(w *world) *anyOrder {
	a := &anyOrder{world: w, size: 1, ready: 1}
	for in := range a.crds {
		a.crds[in] = w.crd("v1", fmt.Sprintf("spec: {type: object, properties: {%s: {type: integer}}}\nstatus: {type: object, properties: {%s: {type: integer}, beat: {type: integer}}}", sizeField[in], readyField[in]))
	}
	w.install(a.crds[oldShape])
	w.mustKubectl("apply", w.object("v1", "a", "spec: {size: 1}"))
	w.must(w.patch("operator", "v1", "a", "status: {ready: 1}"))
	w.to(a.crds[newShape]).migration("v1", "v1", "- move: {from: spec.size, to: spec.replicas}\n- move: {from: status.ready, to: status.available}")
	a.run(newShape)
	return a
}

func (a *anyOrder) note(action string, in shape) {
	a.done = append(a.done, action+" "+[2]string{"old", "new"}[in])
}

// wantTaken takes an attempt at a shape. It has to pass if that is the stored one, and else after the run that the refusal names.
func (a *anyOrder) wantTaken(in shape, attempt func() error) {
	err := attempt()
	if in == a.shape {
		a.must(err)
		return
	}
	if err == nil || !strings.Contains(err.Error(), "crdshift rollback") {
		a.Fatalf("after %v: %v", a.done, err)
	}
	a.wantValues()
	if len(a.done)%2 == 0 {
		a.run(in)
		a.must(attempt())
	}
}

func (a *anyOrder) applyCRD(in shape) {
	a.note("CRD", in)
	a.wantTaken(in, func() error { return a.world.applyCRD(a.crds[in]) })
}

func (a *anyOrder) applyCompatibleCRD(in shape) {
	a.note("compatible CRD", in)
	a.wantTaken(in, func() error { return a.world.applyCRD(withField(a.crds[in], "added")) })
}

func (a *anyOrder) run(to shape) {
	a.note("run to", to)
	var err error
	if to == newShape {
		_, err = migrations.Migrate(a.Context(), a.config, a.options)
	}
	// A run that has only taken an added field away is one of its own, and a CRD that has changed since a run needs its ID.
	for tries := 0; to == oldShape && err == nil && tries < len(a.done) && valueAt(a.stored("widgets")["a"], "spec.size") == nil; tries++ {
		options := a.options
		options.Run = a.status().LastRun.ID
		_, err = migrations.Rollback(a.Context(), a.config, a.name(), options)
	}
	if a.shape = to; err != nil {
		a.Fatalf("after %v: %v", a.done, err)
	}
}

func (a *anyOrder) applyManifest(in shape) {
	a.note("manifest", in)
	a.wantTaken(in, func() error {
		output, err := a.kubectl("apply", a.object("v1", "a", fmt.Sprintf("spec: {%s: %d}", sizeField[in], a.size+1)))
		if err != nil {
			return fmt.Errorf("%w: %s", err, output)
		}
		a.size++
		return nil
	})
}

func (a *anyOrder) writeStatus(in shape) {
	a.note("status", in)
	time.Sleep(time.Second) // for the API server to take up the last CRD
	if a.patch("operator", "v1", "a", fmt.Sprintf("status: {beat: %d, %s: %d}", len(a.done), readyField[in], a.ready+1)) == nil && in == a.shape {
		a.ready++
	}
}

func (a *anyOrder) wantValues() {
	object := a.stored("widgets")["a"]
	size, ready := valueAt(object, "spec."+sizeField[a.shape]), valueAt(object, "status."+readyField[a.shape])
	if size != float64(a.size) || ready != float64(a.ready) {
		a.Fatalf("after %v, want %d and %d, got %v", a.done, a.size, a.ready, object)
	}
}
