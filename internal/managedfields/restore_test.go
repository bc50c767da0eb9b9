package managedfields

import "testing"

func TestARollbackRestoresTheOwnersOfWhatNobodyHasEdited(t *testing.T) {
	for _, c := range []struct {
		name, spec    string
		current, want []string
	}{{
		name: "nothing was edited", spec: "size: 1, tier: a",
		current: []string{applies("git", "f:tier: {}"), updates("crdshift", "f:size: {}")},
		want:    []string{"git .spec.size", "git .spec.tier"},
	}, {
		name: "an edited field and an added one stay their editor's", spec: "size: 1, tier: b, zone: east",
		current: []string{updates("edit", "f:tier: {}, f:zone: {}"), updates("crdshift", "f:size: {}")},
		want:    []string{"git .spec.size", "edit .spec.tier", "edit .spec.zone"},
	}, {
		name: "a deleted field is nobody's", spec: "size: 1",
		current: []string{updates("crdshift", "f:size: {}")},
		want:    []string{"git .spec.size"},
	}, {
		name: "an editor at the version that goes gets the one that returns", spec: "size: 1, tier: b",
		current: []string{atVersion("v2", updates("edit", "f:tier: {}"))},
		want:    []string{"git .spec.size", "edit .spec.tier"},
	}} {
		t.Run(c.name, func(t *testing.T) {
			original := widget(t, "spec: {size: 1, tier: a}", applies("git", "f:size: {}, f:tier: {}"))
			got, err := Restore(original, widget(t, "spec: {"+c.spec+"}", c.current...), anyVersion)
			check(t, err)
			wantOwners(t, got, c.want...)
		})
	}
}

// Such an entry makes every server-side apply fail.
func TestARollbackRestoresNoEntryAtAVersionThatTheCRDLacks(t *testing.T) {
	original := widget(t, "spec: {size: 1}", atVersion("v1alpha1", applies("git", "f:size: {}, f:gone: {}")))
	got, err := Restore(original, widget(t, "spec: {size: 1}"), func(apiVersion string) bool { return apiVersion == v1 })
	check(t, err)
	wantOwners(t, got, "git .spec.size")
}
