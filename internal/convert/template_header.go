package convert

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/convert/template"
	"github.com/crdshift/crdshift/internal/files/input"
)

// listVersionsInActions lists a test such as .Capabilities.APIVersions.Has "example.com/v1". Once that
// version is no longer served, the chart would leave the object out with no error.
func (j *job) listVersionsInActions(t *template.Template) {
	for _, action := range t.Actions() {
		for _, match := range groupVersion.FindAllStringSubmatch(action.Text, -1) {
			for _, gk := range j.kinds {
				gvk := gk.WithVersion(match[2])
				isNamed := match[3] == gk.Kind || match[3] == "" && hasWord(string(j.Before), gk.Kind)
				if gk.Group == match[1] && isNamed && j.targetType(gvk) != gvk {
					j.manualOnce(action.Line, gk.Kind, fmt.Sprintf("an action names %s, and the objects are now %s", gvk.GroupVersion(), j.targetType(gvk).GroupVersion()))
				}
			}
		}
	}
}

// listComputedTypes lists the objects that may be out of date, and whose apiVersion or kind an action decides.
// It reports whether there was one.
func (j *job) listComputedTypes(t *template.Template) (found bool) {
	for _, h := range t.Headers() {
		hasAction := slices.ContainsFunc(slices.Concat(h.APIVersions, h.Kinds), func(v template.Value) bool { return template.HasToken(v.Text) })
		isComputed := hasAction || len(h.APIVersions) != 1 || len(h.Kinds) == 0
		if kinds, line := j.outdated(t, h); isComputed && len(kinds) > 0 && (h.IsRoot || h.HasBody) {
			j.listTemplate(line, strings.Join(kinds, " or "), "the template decides this object's apiVersion or kind")
			found = true
		}
	}
	return found
}

// outdated returns the kinds of which a header may be an old version, and the line that says so.
func (j *job) outdated(t *template.Template, h *template.Header) (kinds []string, line int) {
	apiVersions := h.APIVersions
	if len(apiVersions) == 0 && h.IsRoot && h.HasBody { // an include prints it
		apiVersions = []template.Value{{Line: h.Kinds[0].Line}}
	}
	for _, gk := range j.kinds {
		for _, apiVersion := range apiVersions {
			mayBeOld := j.mayBeOldAt(gk, apiVersion.Text)
			namesGroup := gk.Group != "" && strings.Contains(t.Restore(apiVersion.Text), gk.Group+"/")
			mayBeKind := slices.ContainsFunc(h.Kinds, func(kind template.Value) bool {
				isOnlyAction := template.HasToken(kind.Text) && template.Token.ReplaceAllString(kind.Text, "") == ""
				choices := template.Token.Split(kind.Text, -1)
				return slices.Contains(choices, gk.Kind) || namesGroup && (isOnlyAction || len(choices) > 1 && !j.namesKind(kind.Text))
			})
			mayBeKind = mayBeKind || len(h.Kinds) == 0 && h.HasBody && namesGroup // an include prints it
			if mayBeOld && mayBeKind && !slices.Contains(kinds, gk.Kind) {
				if kinds = append(kinds, gk.Kind); line == 0 {
					line = apiVersion.Line
				}
			}
		}
	}
	return kinds, line
}

// mayBeOldAt takes a masked apiVersion, or an empty one where that is unknown.
func (c *Converter) mayBeOldAt(gk schema.GroupKind, apiVersion string) bool {
	if apiVersion != "" && !template.HasToken(apiVersion) {
		gvk := typeOf(apiVersion, gk.Kind)
		return gvk.GroupKind() == gk && !c.isCurrent(gvk)
	}
	group, _, hasGroup := strings.Cut(apiVersion, "/")
	return c.hasOldVersion(gk) && (!hasGroup || template.HasToken(group) || group == gk.Group)
}

// relabel is for a template that is not YAML even with its actions masked. It
// changes the apiVersion of each object that needs nothing else, or lists the document.
func (j *job) relabel(t *template.Template, part input.Part) []byte {
	headers, replacements, isListed := t.Headers(), map[int]*strings.Replacer{}, false
	if len(headers) == 0 {
		j.listUnread(string(part.Text), part.Line, "this template")
	}
	for _, h := range headers {
		kinds, line := j.outdated(t, h)
		if len(kinds) == 0 || !h.IsRoot && !h.HasBody {
			continue
		}
		if h.IsRoot && len(h.Kinds) == 1 && len(h.APIVersions) == 1 {
			from := typeOf(h.APIVersions[0].Text, h.Kinds[0].Text)
			if to := j.targetType(from); len(j.steps[from]) == 0 && j.journey(from) == nil {
				replacements[line] = strings.NewReplacer(from.GroupVersion().String(), to.GroupVersion().String())
				j.retyped = append(j.retyped, retyping{from, to})
				continue
			}
		}
		j.listTemplate(line, strings.Join(kinds, " or "), "this template is not YAML until it is rendered")
		isListed = true
	}
	if isListed || len(replacements) == 0 {
		return nil
	}
	return []byte(t.ReplaceInLines(func(number int, text string) string {
		if r := replacements[number]; r != nil {
			return r.Replace(text)
		}
		return text
	}))
}
