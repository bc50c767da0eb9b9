package migrations_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/migrations"
)

// claim gives a CRD's lock to a run on another machine.
func (w *world) claim(name string) {
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"annotations": map[string]any{marks.LockAnnotation: `{"format":1,"id":"x","host":"other","pid":1}`}}})
	w.check(err)
	_, err = w.crds().Patch(w.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{})
	w.check(err)
}

func TestARunThatWakesAfterItsLockHasGoneWritesNothing(t *testing.T) {
	w := newWorld(t)
	scenarios["inPlace"](w)
	var woken atomic.Bool
	process, paused := make(chan *os.Process, 1), make(chan struct{})
	pause := sync.OnceFunc(func() {
		w.check((<-process).Signal(syscall.SIGSTOP))
		close(paused)
	})
	w.intercept(func(c call) {
		if woken.Load() && c.isWrite() {
			t.Errorf("it went on with %s %s", c.Method, c.URL.Path)
		}
		if c.writes("/widgets/a") {
			pause()
		}
		c.forward()
	})
	var output strings.Builder
	first := w.command("migrate", "--rollback-on-failure")
	first.Stdout, first.Stderr = &output, &output
	w.must(first.Start())
	process <- first.Process
	await(t, "the first write of an object", paused)

	w.direct()
	w.migrate(migrations.Migrated) // once the lock has expired
	woken.Store(true)
	w.must(first.Process.Signal(syscall.SIGCONT))
	if err := first.Wait(); err == nil || !strings.Contains(output.String(), "was lost") {
		t.Errorf("the first run ended with %v:\n%s", err, &output)
	}
	w.wantStored("a", "v1", newContent)
	w.wantStored("b", "v1", newContent)
}

func TestTheLocksOfAllCRDsAreWaitedForAtOnce(t *testing.T) {
	w := newWorld(t)
	withEmit(w)
	names := []string{w.name(), "zones." + w.group}
	for _, name := range names {
		w.claim(name)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var polls [2]atomic.Int32
	w.intercept(func(c call) {
		if i := slices.IndexFunc(names, func(name string) bool { return strings.HasSuffix(c.URL.Path, name) }); i >= 0 {
			// One after the other, the first would get this far before the second is asked for.
			if polls[i].Add(1) == 5 {
				cancel()
			}
		}
		c.forward()
	})
	_, err := migrations.Migrate(ctx, w.config, w.options)
	if _, locked := errors.AsType[*migrations.LockedError](err); !locked || polls[0].Load() == 0 || polls[1].Load() == 0 {
		t.Errorf("after %d and %d looks at the locks: %v", polls[0].Load(), polls[1].Load(), err)
	}
}

func TestAHeldLockIsATypedError(t *testing.T) {
	w := newWorld(t)
	scenarios["inPlace"](w)
	w.before(writing("/widgets/a"), func() {
		other := w.options
		other.RollbackOnFailure = true
		report, err := migrations.Migrate(t.Context(), w.cluster.Config, other)
		locked, ok := errors.AsType[*migrations.LockedError](err)
		if !ok || locked.CRD != w.name() || !strings.Contains(locked.Holder, fmt.Sprint("process ", os.Getpid())) || report.Outcome != migrations.Refused {
			t.Errorf("the second run got %v", err)
		}
	})
	w.migrate(migrations.Migrated)
}

func TestTwoReplicasThatWaitForTheLockBothSucceed(t *testing.T) {
	t.Parallel()
	for name, setUp := range map[string]func(*world){
		"an upgrade":      scenarios["inPlace"],
		"a fresh install": func(w *world) { w.to(w.crd("v1", newSchema)) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			setUp(w)
			w.options.WaitForLock = true
			// Both have finished their checks before either writes to the CRD.
			var arrived atomic.Int32
			both := make(chan struct{})
			w.intercept(func(c call) {
				if c.writes(w.name()) {
					if arrived.Add(1) == 2 {
						close(both)
					}
					await(t, "the other replica's write", both)
				}
				c.forward()
			})
			var replicas sync.WaitGroup
			outcomes := make([]migrations.Outcome, 2)
			for i := range outcomes {
				replicas.Go(func() {
					report, err := migrations.Migrate(t.Context(), w.config, w.options)
					w.check(err)
					outcomes[i] = report.Outcome
				})
			}
			replicas.Wait()
			equal(t, "the outcomes", []migrations.Outcome{migrations.Migrated, migrations.UpToDate}, slices.Sorted(slices.Values(outcomes)))
			equal(t, "the lock", "", w.liveCRD().Annotations[marks.LockAnnotation])
		})
	}
}

// Its failure comes of a view that the other run has outdated, so it must not replace that run's report.
func TestARunThatIsOvertakenBeforeItHasItsLocksGivesWay(t *testing.T) {
	t.Parallel()
	wantGivenWay := func(w *world, report *migrations.Report, err error, last migrations.Outcome) {
		if _, locked := errors.AsType[*migrations.LockedError](err); !locked || report.Outcome != migrations.Refused {
			w.Errorf("the overtaken run is %s: %v", report.Outcome, err)
		}
		equal(w, "the last report", last, w.status().LastReport.Outcome)
	}
	t.Run("an upgrade whose check meets the new CRD", func(t *testing.T) {
		w := newWorld(t)
		scenarios["acrossInPlace"](w)
		w.before(call.isList, func() {
			_, err := migrations.Migrate(t.Context(), w.cluster.Config, w.options)
			w.check(err)
		})
		report, err := migrations.Migrate(t.Context(), w.config, w.options)
		wantGivenWay(w, report, err, migrations.Migrated)
	})
	t.Run("a rollback of which a CRD is gone", func(t *testing.T) {
		w := newWorld(t)
		withEmit(w)
		w.migrate(migrations.Migrated)
		w.before(call.isWrite, func() {
			_, err := migrations.Rollback(t.Context(), w.cluster.Config, w.name(), w.options)
			w.check(err)
		})
		report, err := migrations.Rollback(t.Context(), w.config, w.name(), w.options)
		wantGivenWay(w, report, err, migrations.RolledBack)
	})
}

// A write that a paused process had already let go can arrive at any later time.
func TestAPartThatArrivesAfterItsRunHasLostTheLockIsRefused(t *testing.T) {
	t.Parallel()
	for name, takeOver := range map[string]func(*world){
		"a rollback": func(w *world) { w.rollback(migrations.RolledBack) },
		"a rollback that refuses": func(w *world) {
			w.intercept(func(c call) {
				if c.Method == http.MethodPut && strings.HasSuffix(c.URL.Path, w.name()) {
					c.reply(http.StatusForbidden, "")
					return
				}
				c.forward()
			})
			w.rollback(migrations.Unfinished)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorldWithNoHold(t)
			if !w.cluster.Full {
				t.Skip("the embedded server has no Secrets")
			}
			scenarios["inPlace"](w)
			first, late := make(chan *os.Process, 1), make(chan corev1.Secret, 1)
			w.intercept(func(c call) {
				if !c.writes("/secrets") || !strings.Contains(string(c.body), "-verified-") {
					c.forward()
					return
				}
				w.check((<-first).Signal(syscall.SIGSTOP))
				var part corev1.Secret
				w.check(json.Unmarshal(c.body, &part))
				late <- part
				<-c.Context().Done() // a reply could reach the process before the signal does
			})
			command := w.command("migrate")
			w.must(command.Start())
			defer func() { _, _ = command.Process.Kill(), command.Wait() }()
			first <- command.Process
			part := await(t, "the part that ends the upgrade", late)

			w.direct()
			takeOver(w)
			_, err := w.kube().CoreV1().Secrets(w.options.Namespace).Create(t.Context(), &part, metav1.CreateOptions{})
			equal(t, "whether the late part is refused", true, apierrors.IsAlreadyExists(err))
		})
	}
}
