package convert

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	gotemplate "text/template"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"
)

// render does what Helm would, with the few of its functions that the tests use.
func render(t *testing.T, text string, values map[string]any) string {
	t.Helper()
	indent := func(width int, s string) string {
		pad := strings.Repeat(" ", width)
		return pad + strings.ReplaceAll(s, "\n", "\n"+pad)
	}
	parsed, err := gotemplate.New("").Funcs(gotemplate.FuncMap{
		"indent":  indent,
		"nindent": func(width int, s string) string { return "\n" + indent(width, s) },
		"toYaml": func(v any) (string, error) {
			data, err := yaml.Marshal(v)
			return strings.TrimSpace(string(data)), err
		},
	}).Parse(text)
	var out strings.Builder
	if err == nil {
		err = parsed.Execute(&out, map[string]any{"Values": values})
	}
	if err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return out.String()
}

// storedValue reads a manifest without its nulls and empty maps, which differ between a template and the steps.
func storedValue(t *testing.T, text string) any {
	t.Helper()
	var value any
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	var trim func(any) any
	trim = func(v any) any {
		fields, isMap := v.(map[string]any)
		for key := range fields {
			if fields[key] = trim(fields[key]); fields[key] == nil {
				delete(fields, key)
			}
		}
		if isMap && len(fields) == 0 {
			return nil
		}
		return v
	}
	return trim(value)
}

// Random templates get random steps. For any values, rendering a converted template has to give what converting the rendered one does.
func TestConvertedTemplatesRenderAsConvertedManifests(t *testing.T) {
	fields := [][]string{
		{"  size: 1\n", "  size: {{ .Values.n }} # note\n", "  {{- if .Values.a }}\n  size: 1\n  {{- else }}\n  size: 2\n  {{- end }}\n"},
		{"  mode: a\n", "  mode: \"{{ .Values.n }}\"\n", "  mode: {{ if .Values.b }}a{{ else }}c{{ end }}\n"},
		{"  backup:\n    keep: 1d\n    at: noon\n", "  backup:\n    {{- toYaml .Values.backup | nindent 4 }}\n", "  backup: {{- toYaml .Values.backup | nindent 4 }}\n", "  backup:\n    at: noon\n    {{- with .Values.c }}\n    keep: {{ . }}\n    {{- end }}\n"},
		{"  ports:\n  {{- range .Values.ports }}\n  - port: {{ .port }}\n    name: x\n  {{- end }}\n", "  ports:\n  - port: 1\n{{ toYaml .Values.ports | indent 2 }}\n"},
		{"  legacy: 1\n", "  {{ if .Values.b -}}\n  legacy: 1\n  {{ end -}}\n  after: 1\n"},
		{"  script: |\n    a\n{{- if .Values.a }}\n    b\n{{- end }}\n    c\n", "  {{- $v := .Values.n }}\n  other: {{ $v }}\n", "  {{- toYaml .Values.extra | nindent 2 }}\n"},
	}
	steps := []string{
		"move: {from: spec.size, to: spec.replicas}", "move: {from: spec.size, to: spec.scale.replicas}", "move: {from: spec.mode, to: spec.scale.mode}",
		"move: {from: spec.backup, to: spec.storage.backup}", "move: {from: spec.backup, to: spec.saving}", "move: {from: spec.backup.keep, to: spec.keep}",
		"move: {from: spec.script, to: spec.run.script}", "move: {from: spec.other, to: spec.scale.other}", "remove: spec.legacy", "remove: spec.size", "remove: spec.backup",
		"map: {path: spec.mode, values: {a: b}}", "default: {path: spec.size, value: 7}", "{at: 'spec.ports[*]', move: {from: port, to: number}}",
	}
	random, converted := rand.New(rand.NewPCG(1, 2)), 0
	const count = 300
	for range count {
		text := "apiVersion: example.com/v1\nkind: Widget\nmetadata:\n  name: w-{{ .Values.n }}\nspec:\n  first: 1\n"
		for _, i := range random.Perm(len(fields))[:1+random.IntN(4)] {
			field := fields[i][random.IntN(len(fields[i]))]
			if random.IntN(3) == 0 {
				field = fmt.Sprintf("  {{- if .Values.%c }}\n%s  {{- end }}\n", 'a'+random.IntN(3), field)
			}
			text += field
		}
		chosen := ""
		for _, i := range random.Perm(len(steps))[:1+random.IntN(3)] {
			chosen += "  - " + steps[i] + "\n"
		}
		set, err := load(migration("v1", "v2", chosen))
		if err != nil {
			t.Fatal(err)
		}
		c := newConverter(t, Options{Migrations: set})
		f := c.Text("f", []byte(text), Role{Template: true})
		crlf := strings.NewReplacer("\n", "\r\n")
		if saved := c.Text("f", []byte(crlf.Replace(text)), Role{Template: true}); string(saved.After) != crlf.Replace(string(f.After)) {
			t.Fatalf("with CRLF:\n%s%s\nbecame:\n%s", chosen, text, saved.After)
		}
		if f.Changed == f.Has(Manual) || f.Has(Failed, Unreadable) {
			t.Fatalf("a template has to be converted or listed:\n%s%s%s", chosen, text, f.Messages())
		}
		if !f.Changed {
			continue
		}
		converted++
		for bits := range 8 {
			values := map[string]any{
				"a": bits&1 > 0, "b": bits&2 > 0, "c": bits&4 > 0, "n": 3, "backup": map[string]any{"keep": "2d"},
				"ports": []any{map[string]any{"port": 2}, map[string]any{"port": 3}}, "extra": map[string]any{"size": 5},
			}
			want := c.Text("f", []byte(render(t, text, values)), Role{})
			if diff := cmp.Diff(storedValue(t, string(want.After)), storedValue(t, render(t, string(f.After), values))); diff != "" {
				t.Fatalf("%s%s\nbecame:\n%s\nwith %v (-want +got):\n%s", chosen, text, f.After, values, diff)
			}
		}
	}
	if converted < count/2 {
		t.Errorf("only %d of %d templates were converted", converted, count)
	}
	t.Logf("%d of %d templates were converted", converted, count)
}
