//go:build e2e

package migrations_test

import (
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/crdshift/crdshift/internal/testutil/testcluster"
	"github.com/crdshift/crdshift/migrations"
)

// through returns the world as a client of another API server sees it.
func (w *world) through(twin *testcluster.Twin) *world {
	cluster, other := *w.cluster, *w
	cluster.Config, other.cluster = twin.Config, &cluster
	return &other
}

// A second API server still has the old CRD while the run writes, and a client goes through that one.
func TestALaggingServer(t *testing.T) {
	t.Parallel()
	cluster, err := testcluster.StartFull()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Stop)
	twin, err := cluster.StartTwin()
	if err != nil {
		t.Fatal(err)
	}
	// lag has the twin keep the CRD that stands, and lets a client write through it just after the run has installed the target.
	lag := func(w *world, write func(laggard *world)) {
		laggard := w.through(twin)
		testcluster.Eventually(w, func() error { return laggard.patch("operator", "v1", "a", "metadata: {labels: {seen: 'yes'}}") })
		catchUp := twin.Lag()
		w.Cleanup(catchUp)
		var isDue atomic.Bool
		isTarget := atTarget(w)
		w.before(func(c call) bool { return isDue.Swap(isTarget(c)) && c.Method != http.MethodDelete }, func() {
			defer catchUp()
			write(laggard)
		})
	}

	t.Run("prunes the spec", func(t *testing.T) {
		w := newWorldOn(t, cluster)
		withReshaping(w, "a")
		lag(w, func(laggard *world) {
			w.check(laggard.patch("operator", "v1", "a", "status: {beat: 5}"))
			equal(t, "the pruned value", nil, valueAt(w.stored("widgets")["a"], "spec.replicas"))
		})
		if !w.holds() { // nothing tells the pruning from an edit
			w.wantInDoubt(w.migrate, migrations.Unfinished, "a")
			return
		}
		w.migrate(migrations.Migrated)
		w.wantStored("a", "v1", reshaped("beat: 1", "beat: 5"))
	})

	t.Run("prunes a status that only gains a value", func(t *testing.T) {
		w := newWorldOn(t, cluster)
		if !w.holds() {
			t.Skip("only a run with a hold writes it again")
		}
		withReshaping(w, "a")
		w.must(w.patch("operator", "v1", "a", "status: {ready: null, connectors: 3}"))
		laggard := w.through(twin)
		testcluster.Eventually(w, func() error { return laggard.patch("operator", "v1", "a", "status: {beat: 2}") })
		catchUp := twin.Lag()
		defer catchUp()
		w.before(writing("/widgets/b"), func() {
			defer catchUp()
			w.check(laggard.patch("operator", "v1", "a", "status: {beat: 5}"))
		})
		w.must(w.apply("v1", "b", reshapingSpec))
		w.migrate(migrations.Migrated)
		w.rollback(migrations.RolledBack)
		w.wantStored("a", "v1", unshaped("ready: 2, beat: 1", "connectors: 3, beat: 5"))
	})

	t.Run("stores the version that is removed", func(t *testing.T) {
		w := newWorldOn(t, cluster)
		w.install(w.crd("v1", twoFields, "v2", twoFields))
		w.must(w.apply("v2", "a", "{a: 1}"))
		w.to(w.crd("v2", twoFields))
		lag(w, func(laggard *world) {
			w.check(laggard.patch("user", "v2", "a", "spec: {a: 2}"))
			w.wantStored("a", "v1", "spec: {a: 2}")
		})
		w.migrate(migrations.Migrated)
		w.wantStored("a", "v2", "spec: {a: 2}")
	})
}
