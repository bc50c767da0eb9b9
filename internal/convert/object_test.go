package convert

import (
	"strings"
	"testing"

	"github.com/crdshift/crdshift/internal/files/input"
)

func coreConverter(t *testing.T, kind, steps string) *Converter {
	set, err := load(strings.NewReplacer("group: example.com", `group: ""`, "Widget", kind).Replace(migration("v1", "v1", steps)))
	if err != nil {
		t.Fatal(err)
	}
	return newConverter(t, Options{Migrations: set})
}

func TestAKindOfTheCoreGroupIsConverted(t *testing.T) {
	c := coreConverter(t, "Service", `  - move: {from: 'metadata.annotations["old.io/mode"]', to: 'metadata.annotations["new.io/mode"]'}`+"\n")
	const service = "apiVersion: v1\nkind: Service\nmetadata:\n  annotations:\n    old.io/mode: fast\n"
	others := "---\n" + strings.Replace(service, "v1", "serving.knative.dev/v1", 1) + "---\nkind: Service\nbackend: {kind: Service, spec: {}}\n"
	f := c.Text("f", []byte(service+others), Role{})
	if want := strings.Replace(service, "old.io", "new.io", 1) + others; string(f.After) != want || len(f.Notes) > 0 {
		t.Errorf("got:\n%s%s", f.After, f.Messages())
	}
}

func TestTheCoreGroupHasToBeSpeltOut(t *testing.T) {
	for group, cause := range map[string]string{"group: core": `or "" for the core group`, "group:": "group is empty", "": `needs the key "group"`} {
		if _, err := load(strings.Replace(migration("v1", "v2", "  - remove: spec.a\n"), "group: example.com", group, 1)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("with %q: %v", group, err)
		}
	}
}

func TestNotesHoldNoDataOfASecret(t *testing.T) {
	const secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {password: hunter2}\n"
	for _, step := range []string{"remove: stringData.password", "set: {stringData.n: 'string(self.stringData[self.stringData.password])'}"} {
		f := coreConverter(t, "Secret", "  - "+step+"\n").Text("f", []byte(secret), Role{})
		printed := f.Messages()
		if f.Changed {
			printed += f.Diff()
		}
		if len(f.Notes) == 0 || strings.Contains(printed, "hunter2") {
			t.Errorf("%s gives:\n%s", step, printed)
		}
	}
}

func TestAnOversizedObjectIsRefusedUnparsed(t *testing.T) {
	filler := "filler: [" + strings.Repeat("1,", input.MaxObjectSize/2) + "\n" // parsing would find it broken
	if f := resizer(t).Text("f", []byte(oldWidget+filler), Role{}); !strings.Contains(f.Messages(), "f:1: error: this object has more than 4 MiB") {
		t.Errorf("got: %s", f.Messages())
	}
	if f := resizer(t).Text("f", []byte(filler), Role{}); len(f.Notes) > 0 || string(f.After) != filler {
		t.Errorf("a large file of another kind gives: %s", f.Messages())
	}
}

func TestTypos(t *testing.T) {
	for word, kind := range map[string]string{"Widgets": "Widget", "Wigdet": "Widget", "WIDGET": "Widget", "Certifcat": "Certificate", "HelmRelaese": "HelmRelease"} {
		if !isTypoOf(word, kind) {
			t.Errorf("%s is a typo of %s", word, kind)
		}
	}
	for word, kind := range map[string]string{"TLSRoute": "TCPRoute", "KafkaMirrorMaker2": "KafkaMirrorMaker", "ClusterIssuer": "Issuer", "Node": "Pod", "Gadget": "Widget"} {
		if isTypoOf(word, kind) {
			t.Errorf("%s is no typo of %s", word, kind)
		}
	}
}
