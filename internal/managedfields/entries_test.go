package managedfields

import (
	"fmt"
	"testing"

	"github.com/crdshift/crdshift/internal/object/objpath"
)

// To the API server, an empty list means that managedFields do not change.
func TestNoEntriesAreSentAsOneEmptyEntry(t *testing.T) {
	sent, err := managed(t).Encode()
	check(t, err)
	if got := string(sent.Bytes()); got != "[{}]" {
		t.Errorf("got %s", got)
	}
}

func TestEntriesAreEqualInAnyOrderAndAtAnyTime(t *testing.T) {
	git, edit := applies("git", "f:size: {}"), updates("edit", "f:tier: {}")
	entries := managed(t, git, edit)
	if !entries.Equal(managed(t, atTime("10:00", edit), git)) {
		t.Error("the order or the time counts")
	}
	for _, other := range []string{applies("git", "f:replicas: {}"), applies("helm", "f:size: {}"), updates("git", "f:size: {}"), atVersion("v2", git)} {
		if entries.Equal(managed(t, other, edit)) {
			t.Errorf("%s is taken for %s", other, git)
		}
	}
}

func TestAManagerThatLeavesHandsItsFieldsToTheirEarlierOwners(t *testing.T) {
	earlier := managed(t, applies("helm", "f:size: {}, f:tier: {}"))
	current := managed(t, updates("crdshift", "f:size: {}, f:zone: {}"), updates("edit", "f:tier: {}"))
	wantOwners(t, current.HandOver("crdshift", earlier), "helm .spec.size", "edit .spec.tier")
}

func TestAFieldThatIsOwnedAndGoneIsAbsent(t *testing.T) {
	object := widget(t, "spec: {tier: a, ports: [{name: web}]}", applies("git", `f:size: {}, f:tier: {}, f:ports: {'k:{"name":"web"}': {f:name: {}, f:port: {}}}`))
	if got, want := fmt.Sprint(entriesOf(t, object).Absent(object)), "[spec.size spec.ports[*].port]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestTheOwnerOfAnAtomicListOwnsWhatIsInIt(t *testing.T) {
	object := widget(t, "spec: {env: [{name: A}], tier: a}", applies("git", "f:env: {}"), applies("helm", "f:tier: {}"), updates("crdshift", "f:env: {}"))
	inside := objpath.Of("spec", "env").Join(objpath.At(0), objpath.Key("name"))
	if got := fmt.Sprint(entriesOf(t, object).OwnersOfAny(object, []objpath.Path{inside})); got != "[git]" {
		t.Errorf("got %s", got)
	}
}

func TestEntriesShowHowEachListIsOwned(t *testing.T) {
	lists := managed(t, applies("git", `f:env: {}, f:hosts: {'v:"a"': {}}, f:ports: {'k:{"name":"web","protocol":"TCP"}': {}}`)).Lists()
	for path, want := range map[string]string{"spec.env": "[] false", "spec.hosts": "[] true", "spec.ports": "[name protocol] true", "spec.unknown": "[] false"} {
		if got := fmt.Sprint(lists.Keys(objpath.MustParse(path))); got != want {
			t.Errorf("%s: its keys, and whether it is owned by element: %s, want %s", path, got, want)
		}
	}
}
