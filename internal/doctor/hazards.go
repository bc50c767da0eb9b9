package doctor

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/doctor/hazard"
	"github.com/crdshift/crdshift/internal/phrase"
)

// checkComing reports the hazards of going from live, which may be nil, to coming.
func (e *exam) checkComing(live, coming *apiextensionsv1.CustomResourceDefinition) {
	hazards, err := hazard.InCluster(hazard.Upgrade{Live: live, Target: coming})
	e.skip(err, hazard.NoWebhook)
	if live != nil && hazard.ConversionWebhook(live) != nil {
		// Where the conversion webhook is, is for each installation to set.
		hazards = slices.DeleteFunc(hazards, func(h hazard.Hazard) bool { return h.Code == hazard.NoWebhook })
	}
	e.addHazards(hazards...)
}

// checkConcerned reports who else the coming CRD concerns.
func (e *exam) checkConcerned(ctx context.Context, live, coming *apiextensionsv1.CustomResourceDefinition) {
	hazards, err := e.cluster.Concerned(ctx, []hazard.Upgrade{{Live: live, Target: coming}})
	e.skip(err, hazard.VersionInUse, hazard.AdmissionVersion, hazard.FieldDeprecated)
	e.addHazards(hazards...)
}

// checkSurroundings reports what other CRDs and Helm's releases do to the examined CRDs.
func (e *exam) checkSurroundings(ctx context.Context) {
	if len(e.kinds) == 0 {
		return
	}
	var upgrades []hazard.Upgrade
	for _, k := range e.kinds {
		upgrade := k.upgrade()
		upgrade.IsTemplate = slices.Contains(e.HelmTemplates, k.name)
		upgrades = append(upgrades, upgrade)
	}
	clashes, err := e.cluster.Names(ctx, upgrades)
	e.skip(err, hazard.NotEstablished)
	helm, err := e.cluster.Helm(ctx, upgrades)
	e.skip(err, StaleVersion, hazard.HelmDeletesCRD, hazard.HelmSharedCRD, hazard.HelmCannotAdopt)
	// A healthy release has to pass, so a guess counts only beside a sign of the move that it is about.
	if !slices.ContainsFunc(e.ComingPaths, inChartCRDs) {
		helm = slices.DeleteFunc(helm, func(h hazard.Hazard) bool { return h.Guess })
	}
	e.addHazards(slices.Concat(clashes, helm)...)
	if len(e.Coming) > 0 {
		e.checkLeftBehind(ctx, upgrades)
	}
}

// inChartCRDs reports whether a path is a chart's crds/ directory, or lies in one.
func inChartCRDs(path string) bool {
	for path, _ = filepath.Abs(path); path != filepath.Dir(path); path = filepath.Dir(path) {
		if filepath.Base(path) == "crds" {
			_, err := os.Stat(filepath.Join(filepath.Dir(path), "Chart.yaml"))
			return err == nil
		}
	}
	return false
}

func (e *exam) addHazards(hazards ...hazard.Hazard) {
	for _, h := range hazards {
		e.add(findingOf(h))
	}
}

func findingOf(h hazard.Hazard) Finding {
	return Finding{
		Code: h.Code, Severity: errorIf(h.Failing), Object: cmp.Or(h.Object, phrase.Object("CustomResourceDefinition", "", h.CRD)),
		Cause: h.Cause, Evidence: h.Evidence, Advice: h.Advice, Cure: h.Command,
	}
}
