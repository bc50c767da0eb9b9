package doctor

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdshift/crdshift/internal/doctor/hazard"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// drift is how an installed CRD differs from the one that the release ships.
type drift struct {
	// breaks are the differences that fail or cut short the new operator's requests.
	breaks, others []string
}

func (e *exam) checkStaleCRD(ctx context.Context, k *kind, live *apiextensionsv1.CustomResourceDefinition) {
	var d drift
	d.compare(crd.Contracted(live), crd.Contracted(k.coming))
	if len(d.breaks) == 0 && (len(d.others) == 0 || e.wouldStayAsItIs(ctx, live, k.coming)) {
		return
	}
	f := Finding{
		Code: StaleCRD, Severity: errorIf(len(d.breaks) > 0), Object: k.object(),
		Cause:    "the installed CRD is not the one that the release ships",
		Evidence: append(d.breaks, d.others...),
		Cure:     e.migrateCommand(k),
	}
	if len(e.MigrationPaths) == 0 {
		f.Advice = "Add the release's Migrations with -m. Without them, migrate stops before any write if an object would be invalid or lose data."
	}
	e.add(f)
}

// wouldStayAsItIs asks the API server, since that drops the fields of a CRD which came with later releases of Kubernetes.
func (e *exam) wouldStayAsItIs(ctx context.Context, live, coming *apiextensionsv1.CustomResourceDefinition) bool {
	trial := *live
	trial.Spec.Versions, trial.Spec.Names = coming.Spec.Versions, coming.Spec.Names
	reply, err := e.client.CRDs.Update(ctx, &trial, metav1.UpdateOptions{DryRun: []string{metav1.DryRunAll}, FieldValidation: metav1.FieldValidationIgnore})
	return err == nil && reply.Generation == live.Generation
}

func (d *drift) compare(live, shipped *apiextensionsv1.CustomResourceDefinition) {
	for _, name := range crd.VersionNames(live) {
		if crd.Version(shipped, name) == nil {
			d.others = append(d.others, name+" is installed, and the release has no such version")
		}
	}
	for _, want := range shipped.Spec.Versions {
		have := crd.Version(live, want.Name)
		switch {
		case want.Served && (have == nil || !have.Served):
			d.breaks = append(d.breaks, want.Name+" is not served: every request at that version fails with 404")
		case have == nil:
			d.others = append(d.others, want.Name+" is not installed")
		default:
			d.compareVersion(*have, want)
		}
	}
	// Where the conversion webhook is, and its CA, are for each installation to set.
	if hazard.ConversionWebhook(live) == nil && hazard.ConversionWebhook(shipped) != nil {
		d.breaks = append(d.breaks, "the conversion webhook is not set: objects read at another version lose the fields that differ")
	}
	if live.Spec.Scope != shipped.Spec.Scope || !equality.Semantic.DeepEqual(live.Spec.Names, shipped.Spec.Names) {
		d.others = append(d.others, "the names or the scope differ")
	}
}

func (d *drift) compareVersion(have, want apiextensionsv1.CustomResourceDefinitionVersion) {
	if hasStatus(&want) && !hasStatus(&have) {
		d.breaks = append(d.breaks, want.Name+" has no status subresource: every status update fails with 404")
	}
	if have.Schema != nil && want.Schema != nil && have.Schema.OpenAPIV3Schema != nil && want.Schema.OpenAPIV3Schema != nil {
		d.compareSchema(want.Name, nil, *have.Schema.OpenAPIV3Schema, *want.Schema.OpenAPIV3Schema)
		have.Schema, want.Schema = nil, nil
	}
	if !equality.Semantic.DeepEqual(have, want) {
		d.others = append(d.others, want.Name+" differs in whether it is served, stored or deprecated, or in its subresources, columns or selectable fields")
	}
}

func (d *drift) compareSchema(version string, path objpath.Path, have, want apiextensionsv1.JSONSchemaProps) {
	child := func(s objpath.Segment) objpath.Path { return append(slices.Clip(path), s) }
	breaks := func(at objpath.Path, format string, args ...any) {
		writes := "writes"
		if len(at) > 0 && at[0].Name == "status" {
			writes = "status updates"
		}
		d.breaks = append(d.breaks, fmt.Sprintf("%s %s: ", version, at)+strings.Replace(fmt.Sprintf(format, args...), "WRITES", writes, 1))
	}
	if have.Type != want.Type && have.Type != "" {
		breaks(path, "WRITES that set it fail: the installed type is %s, and the release's is not", have.Type)
		return
	}
	for _, name := range have.Required {
		if !slices.Contains(want.Required, name) && have.Properties[name].Default == nil {
			breaks(child(objpath.Key(name)), "WRITES that leave it out fail: only the installed CRD requires it")
		}
	}
	for _, value := range want.Enum {
		if len(have.Enum) > 0 && !slices.ContainsFunc(have.Enum, func(v apiextensionsv1.JSON) bool { return string(v.Raw) == string(value.Raw) }) {
			breaks(path, "WRITES that set it to %s fail: the installed CRD lacks that value", value.Raw)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(want.Properties)) {
		if field, ok := have.Properties[name]; ok {
			d.compareSchema(version, child(objpath.Key(name)), field, want.Properties[name])
		} else if have.AdditionalProperties == nil && (have.XPreserveUnknownFields == nil || !*have.XPreserveUnknownFields) {
			breaks(child(objpath.Key(name)), "WRITES lose it without an error: the installed CRD has no such field")
		} else {
			d.others = append(d.others, fmt.Sprintf("%s %s: only the release declares it", version, child(objpath.Key(name))))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(have.Properties)) {
		if _, ok := want.Properties[name]; !ok {
			d.others = append(d.others, fmt.Sprintf("%s %s: the release has no such field", version, child(objpath.Key(name))))
		}
	}
	every := child(objpath.Segment{Kind: objpath.Every})
	if have.Items != nil && want.Items != nil && have.Items.Schema != nil && want.Items.Schema != nil {
		d.compareSchema(version, every, *have.Items.Schema, *want.Items.Schema)
		have.Items, want.Items = nil, nil
	}
	if a, b := have.AdditionalProperties, want.AdditionalProperties; a != nil && b != nil && a.Schema != nil && b.Schema != nil {
		d.compareSchema(version, every, *a.Schema, *b.Schema)
		have.AdditionalProperties, want.AdditionalProperties = nil, nil
	}
	if keywords := differingKeywords(have, want); len(keywords) > 0 {
		d.others = append(d.others, fmt.Sprintf("%s %s: it differs in %s", version, path, strings.Join(keywords, ", ")))
	}
}

// differingKeywords compares two nodes, but for their fields and their prose.
func differingKeywords(have, want apiextensionsv1.JSONSchemaProps) []string {
	keywords := func(s apiextensionsv1.JSONSchemaProps) map[string]any {
		s.Properties, s.Description, s.Title, s.Example, s.ExternalDocs = nil, "", "", nil, nil
		s.Required = slices.Sorted(slices.Values(s.Required))
		out, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&s) // it came from JSON
		return out
	}
	a, b := keywords(have), keywords(want)
	var differing []string
	for keyword := range sets.KeySet(a).Union(sets.KeySet(b)) {
		if !reflect.DeepEqual(a[keyword], b[keyword]) {
			differing = append(differing, keyword)
		}
	}
	slices.Sort(differing)
	return differing
}
