package migrations_test

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/testutil/testcluster"
	"github.com/crdshift/crdshift/migrations"
)

// storedKind is a CRD and its objects, as etcd held them.
type storedKind struct {
	CRD     json.RawMessage
	Objects map[string]json.RawMessage
}

// restoreReleased puts a folder of testdata/released into etcd, in place of whatever is there.
func (w *world) restoreReleased(folder string) {
	dir := filepath.Join("testdata/released", folder)
	data, err := os.ReadFile(filepath.Join(dir, "etcd.json"))
	w.must(err)
	var saved struct {
		storedKind
		Copies *storedKind
	}
	w.must(json.Unmarshal(data, &saved))
	w.options.BackupDir = w.TempDir()
	w.must(os.CopyFS(w.options.BackupDir, os.DirFS(filepath.Join(dir, "backup"))))
	if w.restoreKind(saved.storedKind); saved.Copies != nil {
		w.restoreKind(*saved.Copies)
	}
}

func (w *world) restoreKind(saved storedKind) {
	var c definition
	w.must(json.Unmarshal(saved.CRD, &c))
	w.group, w.options.OwnedResources[0].Group = c.Spec.Group, c.Spec.Group
	testcluster.Eventually(w, func() error {
		if err := w.crds().Delete(w.Context(), c.Name, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
			return os.ErrExist
		}
		return nil
	})
	objects := map[string][]byte{}
	for key, object := range saved.Objects {
		objects[key] = object
	}
	w.must(w.cluster.Store(w.group, c.Spec.Names.Plural, objects))
	w.must(w.cluster.Store("apiextensions.k8s.io", "customresourcedefinitions", map[string][]byte{c.Name: saved.CRD}))
	testcluster.Eventually(w, func() error {
		served := crd.VersionNames(&c)[len(c.Spec.Versions)-1]
		_, err := w.resource(served, c.Spec.Names.Plural).Namespace(namespace).Get(w.Context(), "a", metav1.GetOptions{})
		return err
	})
}

func TestARunOfAnEarlierReleaseIsFinishedAndRolledBack(t *testing.T) {
	t.Parallel()
	for method, version := range map[string]string{"inPlace": "v1", "privateVersion": "v2", "9da5f05-inPlace": "v1", "9da5f05-privateVersion": "v2"} {
		t.Run(method, func(t *testing.T) {
			w := newWorld(t)
			wantOld := func() {
				t.Helper()
				for _, name := range []string{"a", "b", "c"} {
					w.wantStored(name, "v1", oldContent)
					equal(t, "the owners", map[string]string{
						"owner GROUP/v1":    "{spec:{hint,note,ports:{k:{name:http}:{.,name,port}},size}}",
						"operator GROUP/v1": "{status:{.,connectors,phase,ready}}",
					}, w.owners(name))
				}
				equal(t, "the versions", w.crd("v1", oldSchema).Spec.Versions, w.liveCRD().Spec.Versions)
			}
			w.restoreReleased(method)
			w.rollback(migrations.RolledBack)
			wantOld()

			w.restoreReleased(method)
			w.to(w.crd(version, newSchema)).migration("v1", version, steps)
			w.migrate(migrations.Migrated)
			for _, name := range []string{"a", "b", "c"} {
				w.wantStored(name, version, newContent)
				equal(t, "the owners", w.owners("a"), w.owners(name))
			}
			w.rollback(migrations.RolledBack)
			wantOld()
		})
	}
}

func TestABackupOfTheFirstReleaseTakesItsMigrationsFromTheCaller(t *testing.T) {
	w := newWorld(t)
	w.options.BackupDir = t.TempDir()
	scenarios["inPlace"](w)
	w.migrate(migrations.Migrated)
	asFirstRelease(w)
	w.must(w.patch("owner", "v1", "a", "spec: {replicas: 4}"))
	converter := w.options.Converter
	w.options.Converter = nil
	w.wantProblem(w.rollback(migrations.Refused).Problems, migrations.CodeEditedSince, "-m", "a")
	w.options.Converter = converter
	w.rollback(migrations.RolledBack)
	w.wantStored("a", "v1", strings.Replace(oldContent, "size: 3", "size: 4", 1))
}

func TestAMarkOfTheFirstReleaseTellsWhatTheCRDIncludes(t *testing.T) {
	w := newWorld(t)
	w.options.BackupDir = t.TempDir()
	w.install(w.crd("v1", integers("timeout")))
	w.to(w.crd("v1", integers("read"))).namedMigration("first", "v1", "v1", move("timeout", "read"))
	w.migrate(migrations.Migrated)
	asFirstRelease(w)
	w.replaceCRD("v1", w.crd("v1", integers("read", "timeout", "size")))
	w.must(w.apply("v1", "w", "{timeout: 9, size: 1}"))
	w.to(w.crd("v1", integers("read", "timeout", "replicas"))).namedMigration("second", "v1", "v1", move("size", "replicas"))
	w.migrate(migrations.Migrated)
	w.wantStored("w", "v1", "spec: {timeout: 9, replicas: 1}")
}

// asFirstRelease takes from the mark and the backups what the first release did not write.
func asFirstRelease(w *world) {
	c := w.liveCRD()
	mark, err := marks.ReadRun(c.Annotations)
	w.must(err)
	mark.Past = nil
	text, err := json.Marshal(mark)
	w.must(err)
	c.Annotations = map[string]string{marks.RunAnnotation: string(text)}
	_, err = w.crds().Update(w.Context(), c, metav1.UpdateOptions{})
	w.must(err)

	files, err := filepath.Glob(filepath.Join(w.options.BackupDir, "*", "*.json.gz"))
	w.must(err)
	for _, file := range files {
		zipped, err := os.ReadFile(file)
		w.must(err)
		reader, err := gzip.NewReader(bytes.NewReader(zipped))
		w.must(err)
		var part map[string]any
		w.must(json.NewDecoder(reader).Decode(&part))
		delete(part, "left")
		unstructured.RemoveNestedField(part, "record", "origin")
		data, err := json.Marshal(part)
		w.must(err)
		var out bytes.Buffer
		writer := gzip.NewWriter(&out)
		writer.Comment = fmt.Sprintf("sha256:%x", sha256.Sum256(data))
		_, err = writer.Write(data)
		w.must(errors.Join(err, writer.Close()))
		w.must(os.WriteFile(file, out.Bytes(), 0o600))
	}
}
