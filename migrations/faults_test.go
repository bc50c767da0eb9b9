package migrations_test

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/testutil/testcluster"
	"github.com/crdshift/crdshift/migrations"
)

func writing(suffix string) func(call) bool { return func(c call) bool { return c.writes(suffix) } }

func (w *world) check(err error) {
	if err != nil {
		w.Error(err)
	}
}

func TestNoOtherWritersUpdateIsLost(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, before, patch, want string }{
		{"the old shape before the spec", "/widgets/a", "spec: {size: 9}", strings.Replace(newContent, "replicas: 3", "replicas: 9", 1)},
		{"the new shape before the status", "/a/status", "spec: {replicas: 9}", strings.Replace(newContent, "replicas: 3", "replicas: 9", 1)},
		{"an old status before the status", "/a/status", "status: {ready: 7}", strings.Replace(newContent, "available: 2", "available: 7", 1)},
		{"a new status before the status", "/a/status", "status: {ready: null, connectors: null, available: 7}", strings.Replace(newContent, "available: 2", "available: 7", 1)},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorldWithNoHold(t)
			scenarios["inPlace"](w)
			w.before(writing(c.before), func() { w.check(w.patch("other", "v1", "a", c.patch)) })
			if c.patch == "spec: {replicas: 9}" { // that has changed what the run wrote
				w.followCure(w.wantInDoubt(w.migrate, migrations.Unfinished, "a"))
				w.must(w.patch("admin", "v1", "a", "status: {hint: h}"))
			}
			w.migrate(migrations.Migrated)
			w.wantStored("a", "v1", c.want)
			if field := strings.Contains(c.patch, "spec:"); field {
				equal(t, "what the other writer owns", "{spec:{replicas}}", w.owners("a")["other GROUP/v1"])
				equal(t, "whether the owner still has it", false, strings.Contains(w.owners("a")["owner GROUP/v1"], "replicas"))
			}
		})
	}
}

func TestAnEditBeforeTheWriteIsWhatRollbackRestores(t *testing.T) {
	w := newWorldWithNoHold(t)
	scenarios["inPlace"](w)
	var edited map[string]any
	w.before(writing("/widgets/a"), func() {
		w.check(w.patch("other", "v1", "a", "spec: {size: 9}"))
		edited = w.stored("widgets", "generation")["a"]
	})
	w.migrate(migrations.Migrated)
	w.rollback(migrations.RolledBack)
	equal(t, "the object", edited, w.stored("widgets", "generation")["a"])
}

func TestObjectsComeAndGoDuringTheRun(t *testing.T) {
	w := newWorld(t)
	scenarios["inPlace"](w)
	w.populate("v1", "c")
	w.options.Concurrency = 1
	w.before(writing("/widgets/a"), func() {
		w.check(w.widgets("v1").Delete(t.Context(), "b", metav1.DeleteOptions{}))
		w.check(w.widgets("v1").Delete(t.Context(), "c", metav1.DeleteOptions{}))
		w.check(w.apply("v1", "c", "{size: 7}"))
		w.check(w.apply("v1", "old", "{size: 8}"))
		w.check(w.apply("v1", "new", "{replicas: 9}"))
	})
	w.migrate(migrations.Migrated)
	w.wantStored("c", "v1", "spec: {replicas: 7}")
	w.wantStored("old", "v1", "spec: {replicas: 8}")
	w.wantStored("new", "v1", "spec: {replicas: 9}")
	equal(t, "the number of objects", 4, len(w.raw()))
	w.rollback(migrations.RolledBack)
	w.wantStored("old", "v1", "spec: {size: 8}")
	w.wantStored("new", "v1", "spec: {size: 9}")
}

// atTarget matches the first write of a CRD that is no bridge, after one that is.
func atTarget(w *world) func(call) bool {
	var puts atomic.Int32
	return func(c call) bool {
		if c.Method != http.MethodPut || !c.writes(w.name()) {
			return false
		}
		// A hosted bridge may take two writes: one for the check, and one to switch the storage version.
		if bytes.Contains(c.body, []byte(marks.HostedPath)) {
			puts.CompareAndSwap(0, 1)
			return false
		}
		return puts.Add(1) == 2
	}
}

func TestAnOldShapedWriteAtTheLastMomentIsSeen(t *testing.T) {
	w := newWorldWithNoHold(t)
	scenarios["inPlace"](w)
	w.before(atTarget(w), func() { w.check(w.patch("late", "v1", "a", "spec: {size: 9, replicas: null}")) })
	w.followCure(w.wantInDoubt(w.migrate, migrations.Unfinished, "a"))
	w.migrate(migrations.Migrated)
	w.wantStored("a", "v1", strings.Replace(newContent, "replicas: 3", "replicas: 9", 1))
}

func TestALateWriteThatTheTargetPrunedIsNoSuccess(t *testing.T) {
	w := newWorldWithNoHold(t)
	scenarios["inPlace"](w)
	match := atTarget(w)
	w.intercept(func(c call) {
		if !match(c) {
			c.forward()
			return
		}
		w.check(w.patch("late", "v1", "a", "status: {ready: 9, available: null}"))
		c.forward()
		testcluster.Eventually(t, func() error { // until a write has pruned it
			if w.check(w.patch("other", "v1", "a", "spec: {}")); strings.Contains(w.raw()[namespace+"/a"], `"ready":9`) {
				return fs.ErrExist
			}
			return nil
		})
	})
	w.wantInDoubt(w.migrate, migrations.Unfinished, "a")
}

// keepWriting patches an object ahead of each list, and of the target CRD.
func keepWriting(w *world, patch string) {
	var bridged atomic.Bool
	w.intercept(func(c call) {
		putsCRD := c.Method == http.MethodPut && c.writes(w.name())
		if (c.isList() || putsCRD) && bridged.Load() {
			w.check(w.patch("old-operator", "v1", "a", patch))
		}
		bridged.Store(bridged.Load() || putsCRD)
		c.forward()
	})
}

func TestAnOperatorThatWritesRemovedFieldsDoesNotHoldUpTheRun(t *testing.T) {
	w := newWorld(t)
	scenarios["inPlace"](w)
	keepWriting(w, "status: {connectors: 5}")
	w.migrate(migrations.Migrated)
	w.wantStored("a", "v1", newContent)
}

func TestAnObjectWhoseOperatorWritesMovedFieldsIsNamed(t *testing.T) {
	t.Parallel()
	for _, patch := range []string{"status: {ready: 5}", "status: {ready: 5, available: null}"} {
		t.Run(patch, func(t *testing.T) {
			w := newWorldWithNoHold(t)
			scenarios["inPlace"](w)
			keepWriting(w, patch)
			if patch == "status: {ready: 5}" { // a value that conflicts with the moved one
				var n atomic.Int32
				w.intercept(func(c call) {
					if c.isList() && n.Add(1) > 3 {
						w.check(w.patch("old-operator", "v1", "a", patch))
					}
					c.forward()
				})
			}
			w.wantInDoubt(w.migrate, migrations.Unfinished, "a")
			w.must(w.patch("new-operator", "v1", "b", "status: {available: 1, ready: 1}")) // the bridge stands
			equal[any](t, "the status", map[string]any{"available": 1.0, "ready": 1.0, "hint": "h", "phase": "Up"}, w.stored("widgets")["b"]["status"])
		})
	}
}

func TestOneDeniedObjectStopsNoOtherAndIsNotRetried(t *testing.T) {
	w := newWorld(t)
	scenarios["webhook"](w)
	var tries atomic.Int32
	w.intercept(func(c call) {
		if !c.writes("/widgets/a") {
			c.forward()
			return
		}
		tries.Add(1)
		c.reply(403, `{"kind":"Status","reason":"Forbidden","message":"not this one"}`)
	})
	w.wantProblem(w.migrate(migrations.Unfinished).Problems, "WriteFailed", "not this one", "a")
	equal(t, "the tries", 1, tries.Load())
	w.wantStored("b", "v2", newContent)
	equal(t, "storedVersions", []string{"v1", "v2"}, w.liveCRD().Status.StoredVersions)
	if w.applyCRD(w.crd("v1", oldSchema, "v2", newSchema)) == nil {
		t.Error("Helm can put the old CRD back over migrated objects")
	}
	w.direct()
	w.migrate(migrations.Migrated)
	w.wantStored("a", "v2", newContent)
}

func TestRetriesAreBounded(t *testing.T) {
	w := newWorld(t)
	scenarios["inPlace"](w)
	unchanged := w.snapshot()
	var tries atomic.Int32
	w.intercept(func(c call) {
		if c.writes("/widgets/a") && tries.Add(1) > 0 {
			c.reply(500, `{"kind":"Status","message":"always"}`)
			return
		}
		c.forward()
	})
	w.options.RollbackOnFailure = true
	w.wantProblem(w.migrate(migrations.RolledBack).Problems, "WriteFailed", "always", "a")
	equal(t, "the tries", 6, tries.Load())
	unchanged()
}

func TestTooManyRequestsAndExpiredTokens(t *testing.T) {
	w := newWorld(t)
	scenarios["inPlace"](w)
	for i := range 60 { // more than the first page
		w.must(w.apply("v1", fmt.Sprint("w", i), "{size: 1}"))
	}
	var writes, continues atomic.Int32
	w.intercept(func(c call) {
		token := c.URL.Query().Get("continue")
		switch {
		case c.isWrite() && writes.Add(1)%60 == 0:
			c.ResponseWriter.Header().Set("Retry-After", "1")
			c.reply(429, "Too many requests")
		case c.isList() && token != "" && continues.Add(1)%2 == 1:
			if continues.Load()%4 == 3 {
				token = "" // an older server offers none
			}
			c.reply(410, `{"kind":"Status","reason":"Expired","metadata":{"continue":"`+token+`"}}`)
		default:
			c.forward()
		}
	})
	equal(t, "the planned counts", migrations.Counts{Total: 62, Changed: 62}, w.plan(migrations.Ready).CRDs[0].Objects)
	equal(t, "the counts", migrations.Counts{Total: 62, Changed: 62}, w.migrate(migrations.Migrated).CRDs[0].Objects)
	w.wantStored("w9", "v1", "spec: {replicas: 1}")
	w.wantStored("a", "v1", newContent)
}

func TestTheAPIServerRestarts(t *testing.T) {
	t.Parallel()
	cluster, err := testcluster.Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Stop)
	w := newWorldOn(t, cluster)
	scenarios["inPlace"](w)
	var once sync.Once
	restarted := make(chan error, 1)
	w.intercept(func(c call) {
		c.forward()
		if c.writes("/widgets/a") {
			once.Do(func() { restarted <- cluster.RestartAPIServer() })
		}
	})
	w.migrate(migrations.Migrated)
	w.must(await(t, "the restart", restarted))
	w.wantStored("a", "v1", newContent)
}

func TestACRDThatIsReplacedDuringTheRunEndsIt(t *testing.T) {
	w := newWorldWithNoHold(t)
	scenarios["inPlace"](w)
	var lists atomic.Int32
	w.before(func(c call) bool { return c.isList() && lists.Add(1) == 3 }, func() { // the rewrite's
		closed, live := w.watchUntilClosed("v1"), w.liveCRD()
		live.Spec.Versions = w.options.CRDs[0].Spec.Versions
		_, err := w.crds().Update(t.Context(), live, metav1.UpdateOptions{})
		w.check(err)
		await(w, "the end of the watch", closed)
	})
	raw := w.raw()
	w.wantProblem(w.migrate(migrations.Unfinished).Problems, "RunFailed", "someone else changed it")
	equal(t, "etcd", raw, w.raw())
	w.migrate(migrations.Migrated)
	w.wantStored("a", "v1", newContent)
}

func TestTwoRunsNeverInterleave(t *testing.T) {
	w := newWorld(t)
	scenarios["inPlace"](w)
	w.before(writing("/widgets/a"), func() {
		other := w.options
		other.Namespace, other.BackupDir = "elsewhere", t.TempDir()
		if _, err := migrations.Migrate(context.WithoutCancel(t.Context()), w.cluster.Config, other); err == nil || !strings.Contains(err.Error(), "another run is working") {
			t.Errorf("the second run got %v", err)
		}
	})
	w.migrate(migrations.Migrated)
}

func TestABackupThatCannotBeWrittenStopsTheRun(t *testing.T) {
	w := newWorld(t)
	scenarios["inPlace"](w)
	dir, raw := t.TempDir(), w.raw()
	block := func(path string) { w.check(os.RemoveAll(path)); w.check(os.WriteFile(path, nil, 0o600)) }
	block(filepath.Join(dir, "file"))
	w.options.BackupDir = filepath.Join(dir, "file", "below")
	w.wantProblem(w.migrate(migrations.Refused).Problems, "BackupFailed", "not a directory")

	w.options.BackupDir = filepath.Join(dir, "later")
	w.before(func(c call) bool { return c.Method == http.MethodPut && c.writes(w.name()) }, func() { block(w.options.BackupDir) })
	w.wantProblem(w.migrate(migrations.Unfinished).Problems, "RunFailed", "the backup cannot be written")
	equal(t, "etcd", raw, w.raw())
}

func TestADamagedBackupIsRefused(t *testing.T) {
	w := newWorld(t)
	scenarios["inPlace"](w)
	w.options.BackupDir = t.TempDir()
	w.migrate(migrations.Migrated)
	unchanged := w.snapshot()
	parts, err := filepath.Glob(filepath.Join(w.options.BackupDir, "*", "*.json.gz"))
	w.must(err)
	equal(t, "the number of parts", 4, len(parts))
	for i, part := range parts {
		info, err := os.Stat(part)
		w.must(err)
		equal(t, "the mode", 0o600, info.Mode())
		data, err := os.ReadFile(part)
		w.must(err)
		w.must(os.WriteFile(part, data[:len(data)-9], 0o600))
		w.wantProblem(w.rollback(migrations.Refused).Problems, "RunFailed", fmt.Sprint("is damaged: part ", i+1))
		w.must(os.Remove(part))
		w.wantProblem(w.rollback(migrations.Refused).Problems, "RunFailed", "the backup")
		w.must(os.WriteFile(part, data, 0o600))
	}
	unchanged()
}
