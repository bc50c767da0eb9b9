package managedfields

import (
	"errors"
	"testing"

	"sigs.k8s.io/structured-merge-diff/v6/merge"

	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// settle converts a write of spec.size as the admission webhook does, and returns the object to store.
func settle(t *testing.T, stored, sent *jsontree.Node, isForced bool) (*jsontree.Node, error) {
	t.Helper()
	admitted, err := Admit(stored, sent, "", "")
	check(t, err)
	oldShape := sent.Clone()
	oldShape.Get("spec").Delete("replicas")
	result, origin := migrate(t, sizeToReplicas, oldShape)
	owners, err := admitted.Settle(translator(t), Conversion{Converted: result, Origin: origin, Result: result, Overrides: func(string) bool { return isForced }})
	if err != nil {
		return nil, err
	}
	result.Get("metadata").Set("managedFields", owners)
	return result, nil
}

func TestAnOldShapedCreateOwnsTheNewField(t *testing.T) {
	result, err := settle(t, nil, widget(t, "spec: {size: 1}", applies("git", "f:size: {}")), false)
	check(t, err)
	wantOwners(t, entriesOf(t, result), "git .spec.replicas", "git .crdshift.dev/old-write")
	if writers := OldWritersOf(result); len(writers) != 1 || writers[0].Manager != "git" {
		t.Errorf("the old writers are %v", writers)
	}
}

func TestAnOldShapedApplyConflictsAsANewShapedOneWould(t *testing.T) {
	autoscaler := updates("autoscaler", "f:replicas: {}")
	apply := func(size string, isForced bool) (*jsontree.Node, error) {
		sent := widget(t, "spec: {replicas: 3, size: "+size+"}", autoscaler, atTime("10:00", applies("git", "f:size: {}")))
		return settle(t, widget(t, "spec: {replicas: 3}", autoscaler), sent, isForced)
	}

	_, err := apply("5", false)
	conflicts, _ := errors.AsType[merge.Conflicts](err)
	if len(conflicts) != 1 || conflicts[0].Manager != "autoscaler" || conflicts[0].Path.String() != ".spec.replicas" {
		t.Errorf("another value gives %v", err)
	}

	shared, err := apply("3", false)
	check(t, err)
	wantOwners(t, entriesOf(t, shared), "autoscaler .spec.replicas", "git .spec.replicas", "git .crdshift.dev/old-write")

	forced, err := apply("5", true)
	check(t, err)
	wantOwners(t, entriesOf(t, forced), "git .spec.replicas", "git .crdshift.dev/old-write")
}

func TestAnOldShapedUpdateTakesOnlyWhatItChanges(t *testing.T) {
	git := applies("git", "f:replicas: {}, f:tier: {}")
	sent := widget(t, "spec: {replicas: 3, size: 5, tier: a}", git, updates("edit", "f:size: {}"))
	result, err := settle(t, widget(t, "spec: {replicas: 3, tier: a}", git), sent, false)
	check(t, err)
	wantOwners(t, entriesOf(t, result), "git .spec.tier", "edit .spec.replicas", "edit .crdshift.dev/old-write")
}

// Else each sync of an unchanged manifest would be a write.
func TestARepeatedOldShapedApplyLeavesTheEntriesAsTheyAre(t *testing.T) {
	stored, err := settle(t, nil, widget(t, "spec: {size: 1}", atTime("10:00", applies("git", "f:size: {}"))), false)
	check(t, err)
	again, err := settle(t, stored, widget(t, "spec: {size: 1}", atTime("11:00", applies("git", "f:size: {}"))), false)
	check(t, err)
	if !jsontree.Equal(stored, again) {
		t.Errorf("stored:\n%s\nand then:\n%s", stored.Bytes(), again.Bytes())
	}
}

func TestALaterUpdateEndsTheMarkOfAnOldWriter(t *testing.T) {
	result, err := settle(t, nil, widget(t, "spec: {size: 1}", atTime("10:00", updates("edit", "f:size: {}"))), false)
	check(t, err)
	if len(OldWritersOf(result)) != 1 {
		t.Fatalf("the writer is not marked: %s", result.Bytes())
	}
	result.Get("metadata", "managedFields").Members()[0].Value.Set("time", jsontree.NewString("2026-01-01T11:00:00Z"))
	if writers := OldWritersOf(result.Clone()); len(writers) != 0 {
		t.Errorf("the old writers are %v", writers)
	}
}
