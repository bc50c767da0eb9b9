package hazard

import (
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/diff"
	"github.com/crdshift/crdshift/internal/project/finding"
)

// OfRelease returns the hazards that two releases' CRDs show, except those that are among their changes, where they may have been allowed.
func OfRelease(old, next []*apiextensionsv1.CustomResourceDefinition, changes []diff.Change) ([]Hazard, error) {
	isListed := func(h Hazard) bool {
		return slices.ContainsFunc(changes, func(c diff.Change) bool { return c.CRD == h.CRD && string(c.Code) == string(h.Code) })
	}
	all := []Hazard{}
	for _, target := range next {
		upgrade := Upgrade{Target: target}
		if i := slices.IndexFunc(old, func(c *apiextensionsv1.CustomResourceDefinition) bool { return c.Name == target.Name }); i >= 0 {
			upgrade.Live = old[i]
		}
		hazards, err := Between(upgrade)
		if err != nil {
			return nil, err
		}
		all = append(all, slices.DeleteFunc(hazards, isListed)...)
	}
	return all, nil
}

// Warnings returns hazards as findings, each at its CRD.
func Warnings(hazards []Hazard, locate diff.Locate) (all []finding.Finding) {
	for _, h := range hazards {
		file, line := locate(h.CRD, "", nil)
		all = append(all, finding.Finding{Severity: finding.Warning, Code: string(h.Code), Subject: h.CRD, File: file, Line: line, Message: h.Cause + "\nfix: " + h.Cure})
	}
	return all
}
