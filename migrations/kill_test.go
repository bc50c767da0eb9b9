package migrations_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/testutil/testcluster"
	"github.com/crdshift/crdshift/migrations"
)

// outcomeOf is all that an undisturbed run and a disturbed one have to agree on.
func outcomeOf(w *world) map[string]any {
	live := w.liveCRD()
	mark, err := marks.ReadRun(live.Annotations)
	w.must(err)
	return map[string]any{
		"widgets": w.stored("widgets"), "gadgets": w.stored("gadgets"), "zones": w.stored("zones"),
		"versions": live.Spec.Versions, "stored": live.Status.StoredVersions, "state": mark.State, "annotations": len(live.Annotations),
	}
}

func isWork(c call) bool { return c.isWrite() && !c.isRenewal() }

// undisturbed runs a scenario, and returns its outcome and the number of writes of the run and
// of its rollback. It leaves out those that met a conflict, which another run need not repeat.
func undisturbed(t *testing.T, setUp func(*world)) (outcome map[string]any, writes, rollbackWrites int) {
	w := newWorldOn(t, testcluster.Shared(t))
	setUp(w)
	var count atomic.Int32
	w.intercept(func(c call) {
		if !isWork(c) {
			c.forward()
		} else if c.relay() != http.StatusConflict {
			count.Add(1)
		}
	})
	w.migrate(migrations.Migrated)
	outcome, writes = outcomeOf(w), int(count.Swap(0))
	w.rollback(migrations.RolledBack)
	return outcome, writes, int(count.Load())
}

// oneObject is enough where every write is to be interrupted.
func oneObject(setUp func(*world)) func(*world) {
	return func(w *world) {
		setUp(w)
		w.must(w.widgets("v1").Delete(w.Context(), "b", metav1.DeleteOptions{}))
	}
}

var killScenarios = map[string]func(*world){
	"inPlace": withEmit, "acrossInPlace": oneObject(scenarios["acrossInPlace"]), "webhook": oneObject(scenarios["webhook"]),
	"hostedWebhook": oneObject(scenarios["hostedWebhook"]),
}

// A kill after a write has landed is also one just before the next.
func TestKilledAfterEachWrite(t *testing.T) {
	t.Parallel()
	for method, setUp := range killScenarios {
		t.Run(method, func(t *testing.T) {
			t.Parallel()
			want, writes, rollbackWrites := undisturbed(t, setUp)
			first, stride := 1, 1
			// To keep CI short, a kube-apiserver takes every fourth write. Its version says which.
			if cluster := testcluster.Shared(t); cluster.Full && os.Getenv("CRDSHIFT_TEST_EVERY_WRITE") == "" {
				first, stride = 1+cluster.Minor%4, 4
			}
			for n := first; n <= writes; n += stride {
				t.Run(fmt.Sprint("resumed after ", n), func(t *testing.T) {
					w := newWorld(t)
					setUp(w)
					unchanged := w.snapshot()
					w.signalAt(os.Kill, n, isWork, "migrate")
					if report, err := migrations.Migrate(t.Context(), w.config, w.options); err != nil {
						t.Fatalf("%v\n%+v", err, report)
					}
					equal(t, "the outcome", want, outcomeOf(w))
					// The resumed run has kept the record, and its rollback can be killed too.
					if n <= rollbackWrites {
						w.signalAt(os.Kill, n, isWork, "rollback", w.name())
						if report, err := migrations.Rollback(t.Context(), w.config, w.name(), w.options); err != nil {
							t.Fatalf("%v\n%+v", err, report)
						}
						unchanged()
					}
				})
			}
		})
	}
}

func TestAKilledRunRollsBack(t *testing.T) {
	t.Parallel()
	points := map[string]func(*world, call) bool{
		"the bridge":     func(w *world, c call) bool { return c.Method == http.MethodPut && c.writes(w.name()) },
		"the first spec": func(_ *world, c call) bool { return c.writes("/widgets/a") },
	}
	for method, setUp := range scenarios {
		for point, match := range points {
			t.Run(method+" after "+point, func(t *testing.T) {
				w := newWorld(t)
				setUp(w)
				unchanged := w.snapshot()
				w.signalAt(os.Kill, 1, func(c call) bool { return match(w, c) }, "migrate")
				w.rollback(migrations.RolledBack)
				unchanged()
			})
		}
	}
}

func TestSignals(t *testing.T) {
	t.Parallel()
	atSpec := func(c call) bool { return c.writes("/widgets/a") }
	t.Run("SIGTERM frees the lock, and leaves the run to be resumed", func(t *testing.T) {
		w := newWorld(t)
		scenarios["inPlace"](w)
		code := w.signalAt(syscall.SIGTERM, 1, atSpec, "migrate", "--rollback-on-failure")
		equal(t, "the exit status", 143, code)
		w.wantProblem(w.status().Problems, migrations.CodeRunUnfinished, "")
		equal(t, "the lock", "", w.liveCRD().Annotations[marks.LockAnnotation])
		w.migrate(migrations.Migrated)
		w.wantStored("a", "v1", newContent)
	})
	t.Run("SIGINT rolls back if asked to", func(t *testing.T) {
		w := newWorld(t)
		scenarios["inPlace"](w)
		unchanged := w.snapshot()
		code := w.signalAt(os.Interrupt, 1, atSpec, "migrate", "--rollback-on-failure")
		equal(t, "the exit status", 1, code)
		unchanged()
	})
}

// Each fault hits the first try of every write.
func TestEveryWriteSurvives(t *testing.T) {
	t.Parallel()
	faults := map[string]func(call){
		"a cut connection": call.cut,
		"a lost reply":     func(c call) { c.land(); c.cut() },
		"500":              func(c call) { c.reply(500, "etcdserver: leader changed") },
		"409": func(c call) {
			if c.Method == http.MethodPut {
				c.reply(409, `{"kind":"Status","reason":"Conflict"}`)
			} else {
				c.forward()
			}
		},
	}
	for method, setUp := range killScenarios {
		t.Run(method, func(t *testing.T) {
			t.Parallel()
			want, _, _ := undisturbed(t, setUp)
			for name, inject := range faults {
				t.Run(name, func(t *testing.T) {
					w := newWorld(t)
					setUp(w)
					unchanged := w.snapshot()
					var (
						mu  sync.Mutex
						hit = map[string]bool{}
					)
					w.intercept(func(c call) {
						mu.Lock()
						key := c.Method + c.URL.Path
						hit[key] = c.isWrite() && !hit[key]
						first := hit[key]
						if mu.Unlock(); first {
							inject(c)
						} else {
							c.forward()
						}
					})
					w.migrate(migrations.Migrated)
					equal(t, "the outcome", want, outcomeOf(w))
					w.rollback(migrations.RolledBack)
					unchanged()
				})
			}
		})
	}
}

func TestEditsUnderTheTargetSurviveALateResume(t *testing.T) {
	t.Parallel()
	for method, setUp := range scenarios {
		t.Run(method, func(t *testing.T) {
			w := newWorldWithNoHold(t)
			setUp(w)
			version := w.targetVersion()
			w.signalAt(os.Kill, 1, atTarget(w), "migrate")
			testcluster.Eventually(t, func() error { return w.patch("user", version, "a", "spec: {replicas: 9, note: null}") })
			w.must(w.patch("operator", version, "b", "status: {hint: null, phase: Down}"))
			if method == "inPlace" || method == "acrossInPlace" { // only then does the run move fields itself
				w.followCure(w.wantInDoubt(w.migrate, migrations.Unfinished, "a", "b"))
			}
			w.migrate(migrations.Migrated)
			w.wantStored("a", version, strings.Replace(newContent, "replicas: 3, note: keep", "replicas: 9", 1))
			w.wantStored("b", version, strings.Replace(newContent, "hint: h, phase: Up", "phase: Down", 1))
		})
	}
}

func TestARunGoesOnWithAMendedMigration(t *testing.T) {
	w := newWorld(t)
	scenarios["inPlace"](w)
	unchanged := w.snapshot()
	w.signalAt(os.Kill, 1, writing("/a/status"), "migrate")
	w.texts = nil
	w.migration("v1", "v1", steps+"\n- map: {path: spec.note, values: {keep: kept}}")
	w.migrate(migrations.Migrated)
	for _, name := range []string{"a", "b"} {
		w.wantStored(name, "v1", strings.Replace(newContent, "keep", "kept", 1))
	}
	w.rollback(migrations.RolledBack)
	unchanged()
}
