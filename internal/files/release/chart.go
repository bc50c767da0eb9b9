package release

import (
	"bytes"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strings"

	"github.com/crdshift/crdshift/internal/doctor/hazard/shell"
	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// A chart's templates are rendered only where crdshift.yaml asks for it: what they give hangs on values and a namespace that only the user knows.

func (t tree) isChart(dir string) bool {
	_, err := fs.Stat(t.files, path.Join(dir, "Chart.yaml"))
	return err == nil
}

var declaresCRD = regexp.MustCompile(`(?m)(^|"kind"\s*:\s*")(kind:\s*["']?)?(` + crdKind + `|` + crd.XRDKind + `)\b["']?\s*(#.*|,.*)?$`)

// readChart returns the CRDs under crds/, the plain ones under templates/, and those of the charts that it depends on.
func (t tree) readChart(dir string) (docs []input.Document, _ error) {
	if !t.isChart(dir) {
		return readFile(t.shown(dir), func() (fs.File, error) { return t.files.Open(dir) })
	}
	var dependencies, vendored int
	err := t.walkIn(dir, func(file string, text []byte) error {
		inChart := strings.TrimPrefix(file, dir+"/")
		top, _, _ := strings.Cut(inChart, "/")
		switch {
		case inChart == "Chart.yaml":
			dependencies = countDependencies(text)
		case top == "crds" || top == "templates" && !bytes.Contains(text, []byte("{{")):
			found, err := t.parse(file, text)
			docs = append(docs, found...)
			return err
		case declaresCRD.Match(text):
			return t.needsHelm(dir, "", t.shown(file)+" has a CRD that only Helm can render")
		}
		return nil
	}, func(subchart string) error {
		found, err := t.readChart(subchart)
		docs, vendored = append(docs, found...), vendored+1
		return err
	})
	if err == nil && vendored < dependencies {
		err = t.needsHelm(dir, "--dependency-update", t.shown(dir)+" depends on charts that are not in it")
	}
	return docs, err
}

// countDependencies counts each chart once, whatever its aliases.
func countDependencies(chart []byte) int {
	names := map[string]bool{}
	docs, _ := input.Parse("Chart.yaml", chart) // Helm is the one to complain
	for _, doc := range docs {
		if list := input.Lookup(doc.Node, "dependencies"); list != nil {
			for _, dependency := range list.Content {
				names[input.Text(dependency, "name")] = true
			}
		}
	}
	return len(names)
}

// NeedsHelmError is that of a chart whose CRDs only Helm can tell. It would go with Reader.Helm.
type NeedsHelmError struct {
	error
	// Why is the message without its advice.
	Why string
}

// needsHelm names the outermost chart, or the archive that it is in.
func (t tree) needsHelm(dir, flag, why string) error {
	chart, _, _ := strings.Cut("/"+dir, "/charts/")
	if chart = t.shown(chart); input.IsArchive(t.name) {
		chart = t.name
	}
	words := []string{"helm", "template", chart, "--include-crds"}
	if flag != "" {
		words = append(words, flag)
	}
	return NeedsHelmError{needsRendering(why, words, ", with the release's own -n and values,"), why}
}

func needsRendering(why string, words []string, how string) error {
	return fmt.Errorf("%s. Run this%s and give crds.yaml in its place, or pipe it to --crd -:\n  %s > crds.yaml", why, how, shell.Flags(nil).Command(words...))
}
