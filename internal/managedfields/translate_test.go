package managedfields

import "testing"

const sizeToReplicas = "move: {from: spec.size, to: spec.replicas}"

func TestOwnersFollowTheirValues(t *testing.T) {
	for _, c := range []struct {
		name, steps, spec string
		owners, want      []string
	}{{
		name: "a moved field keeps its owner, and so does one that stays", steps: sizeToReplicas, spec: "size: 1, tier: a",
		owners: []string{applies("git", "f:size: {}"), updates("edit", "f:tier: {}")},
		want:   []string{"git .spec.replicas", "edit .spec.tier"},
	}, {
		name: "a shared field stays shared", steps: sizeToReplicas, spec: "size: 1",
		owners: []string{applies("git", "f:size: {}"), applies("helm", "f:size: {}")},
		want:   []string{"git .spec.replicas", "helm .spec.replicas"},
	}, {
		name: "the fields of a moved parent keep their own owners", steps: "move: {from: spec.key, to: spec.privateKey}", spec: "key: {bits: 256, kind: ec}",
		owners: []string{applies("git", "f:key: {f:bits: {}}"), applies("helm", "f:key: {f:kind: {}}")},
		want:   []string{"git .spec.privateKey.bits", "helm .spec.privateKey.kind"},
	}, {
		name: "fields that swap places swap owners", spec: "a: 1, b: 2",
		steps:  "move: {from: spec.a, to: spec.c}, move: {from: spec.b, to: spec.a}, move: {from: spec.c, to: spec.b}",
		owners: []string{applies("git", "f:a: {}"), applies("helm", "f:b: {}")},
		want:   []string{"git .spec.b", "helm .spec.a"},
	}, {
		name: "an element is known by its key when its index changes", spec: "ports: [{name: old, port: 1}, {name: web, port: 80}]",
		steps: `filter: {path: spec.ports, keep: self.name != "old"}, {at: "spec.ports[*]", move: {from: port, to: number}}`,
		owners: []string{
			applies("git", `f:ports: {'k:{"name":"old"}': {.: {}, f:name: {}, f:port: {}}}`),
			applies("helm", `f:ports: {'k:{"name":"web"}': {.: {}, f:name: {}, f:port: {}}}`),
		},
		want: []string{`helm .spec.ports[name="web"]`, `helm .spec.ports[name="web"].name`, `helm .spec.ports[name="web"].number`},
	}, {
		name: "the elements of what was one whole go to its owner", steps: "move: {from: spec.listeners, to: spec.ports}", spec: "listeners: [{name: web}]",
		owners: []string{applies("git", "f:listeners: {}")},
		want:   []string{`git .spec.ports[name="web"]`, `git .spec.ports[name="web"].name`},
	}, {
		name: "what becomes one whole goes to the owners of its parts", steps: "mapToList: {path: spec.env, key: name, value: value}", spec: "env: {A: a, B: b}",
		owners: []string{applies("git", "f:env: {f:A: {}}"), applies("helm", "f:env: {f:B: {}}")},
		want:   []string{"git .spec.env", "helm .spec.env"},
	}, {
		name: "a computed value goes to the owner of the field that it replaces", spec: "address: 'db:5432'",
		steps:  `{at: spec, set: {host: 'self.address.split(":")[0]', address: optional.none()}}`,
		owners: []string{applies("git", "f:address: {}")},
		want:   []string{"git .spec.host"},
	}, {
		name: "a value that is computed from a field that stays is nobody's", spec: "address: 'db:5432'",
		steps:  `{at: spec, set: {host: 'self.address.split(":")[0]'}}`,
		owners: []string{applies("git", "f:address: {}")},
		want:   []string{"git .spec.address"},
	}, {
		name: "a removed field and a default are nobody's", steps: "remove: spec.legacy, default: {path: spec.tier, value: a}", spec: "legacy: true, size: 1",
		owners: []string{applies("git", "f:legacy: {}, f:size: {}")},
		want:   []string{"git .spec.size"},
	}, {
		name: "an entry at an older version gets the new one", steps: sizeToReplicas, spec: "size: 1",
		owners: []string{atVersion("v1beta1", applies("git", "f:size: {}"))},
		want:   []string{"git .spec.replicas"},
	}, {
		name: "the migrator owns nothing", steps: sizeToReplicas, spec: "size: 1",
		owners: []string{updates("crdshift", "f:size: {}")},
	}} {
		t.Run(c.name, func(t *testing.T) {
			before := widget(t, "spec: {"+c.spec+"}", c.owners...)
			after, origin := migrate(t, c.steps, before)
			got, err := translator(t).Translate(entriesOf(t, before), anyVersion, before, after, origin)
			check(t, err)
			wantOwners(t, got, c.want...)
		})
	}
}

func TestAnEntryAtAVersionThatIsNotChosenKeepsItsPaths(t *testing.T) {
	before := widget(t, "spec: {size: 1}", applies("git", "f:size: {}"), atVersion("v2", applies("helm", "f:count: {}")))
	after, origin := migrate(t, sizeToReplicas, before)
	got, err := translator(t).Translate(entriesOf(t, before), func(apiVersion string) bool { return apiVersion == v1 }, before, after, origin)
	check(t, err)
	wantOwners(t, got, "git .spec.replicas", "helm@example.com/v2 .spec.count")
}

func TestTheLastWriteHandsTheMigratorsFieldsOver(t *testing.T) {
	for _, c := range []struct {
		name          string
		current, want []string
	}{{
		name:    "nobody else has written",
		current: []string{applies("git", "f:tier: {}"), updates("crdshift", "f:replicas: {}")},
		want:    []string{"git .spec.replicas", "git .spec.tier"},
	}, {
		name:    "someone has written the moved field, and keeps it",
		current: []string{applies("git", "f:tier: {}"), updates("autoscaler", "f:replicas: {}")},
		want:    []string{"autoscaler .spec.replicas", "git .spec.tier"},
	}, {
		name:    "someone has written another field, and keeps it",
		current: []string{updates("edit", "f:tier: {}"), updates("crdshift", "f:replicas: {}")},
		want:    []string{"edit .spec.tier", "git .spec.replicas"},
	}, {
		name: "the API server has wiped the entries",
		want: []string{"git .spec.replicas", "git .spec.tier"},
	}} {
		t.Run(c.name, func(t *testing.T) {
			before := widget(t, "spec: {size: 1, tier: a}", applies("git", "f:size: {}, f:tier: {}"))
			after, origin := migrate(t, sizeToReplicas, before)
			translated, err := translator(t).Translate(entriesOf(t, before), anyVersion, before, after, origin)
			check(t, err)
			wantOwners(t, translator(t).Merge(entriesOf(t, before), translated, managed(t, c.current...), anyVersion, after), c.want...)
		})
	}
}
