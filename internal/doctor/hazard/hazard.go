// Package hazard is the catalogue of what can go wrong around the upgrade of a CRD,
// with one code and one cure each, for diff, plan, migrate and doctor alike.
// [Between] needs only the CRDs; a [Cluster] adds what has to be looked up.
// Nothing here writes to a cluster.
package hazard

import (
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// Code names a kind of hazard. Codes are stable: scripts may match on them.
type Code string

// The codes. docs/reference/problems.md says what each means.
const (
	NoWebhook          Code = problem.NoWebhook
	Downgrade          Code = problem.Downgrade
	NotEstablished     Code = problem.NotEstablished
	PlaceholderCA      Code = problem.PlaceholderCA
	LegacyPruning      Code = problem.LegacyPruning
	HelmDeletesCRD     Code = problem.HelmDeletesCRD
	HelmCannotAdopt    Code = problem.HelmCannotAdopt
	HelmSharedCRD      Code = problem.HelmSharedCRD
	ScopeChanged       Code = problem.ScopeChanged
	LeftBehind         Code = problem.LeftBehind
	StaleVersion       Code = problem.StaleVersion
	ConversionFailing  Code = problem.ConversionFailing
	WebhookUnreachable Code = problem.WebhookUnreachable
	CRDManaged         Code = problem.CRDManaged
	VersionInUse       Code = problem.VersionInUse
	AdmissionVersion   Code = problem.AdmissionVersion
	FieldDeprecated    Code = problem.FieldDeprecated
)

// Hazard is one thing that has gone wrong, or will.
type Hazard struct {
	Code Code `json:"code"`
	// CRD is empty where the check was not given one.
	CRD   string `json:"crd"`
	Cause string `json:"cause"`
	// Cure is Advice and then Command, in one line.
	Cure string `json:"cure"`
	// Blocks is true if migrate could not finish.
	Blocks bool `json:"blocks"`

	// Failing is true if requests fail already, with no run.
	Failing bool `json:"-"`
	// Guess is true if it depends on a chart that could not be seen.
	Guess bool `json:"-"`
	// Object is what is at fault if that is not the CRD, as "Kind name" or "Kind namespace/name".
	Object   string   `json:"-"`
	Evidence []string `json:"-"`
	// Objects are the custom resources that it concerns, as namespace/name or just the name.
	Objects []string `json:"-"`
	// Advice is prose. Command is a line for a shell, where one is enough.
	Advice  string `json:"-"`
	Command string `json:"-"`
}

func (h Hazard) withCure(advice, command string) Hazard {
	h.Advice, h.Command, h.Cure = advice, command, advice
	if command != "" {
		h.Cure = strings.TrimSpace(advice + " Run: " + command)
	}
	return h
}

type definition = apiextensionsv1.CustomResourceDefinition

// Upgrade is a CRD as it is, and as it is to be.
type Upgrade struct {
	// Live is nil if the CRD is not installed. Target is nil if no change is known to come.
	Live, Target *apiextensionsv1.CustomResourceDefinition
	// Migrated are the fields of Target's storage version that steps give a value.
	Migrated []objpath.Path
	// IsTemplate is true if Target comes from a chart's templates/. Helm labels it only when it applies it.
	IsTemplate bool
	// WithoutWebhook is true if the user has asked for a run with no conversion webhook.
	WithoutWebhook bool
}

// removedVersions returns the versions that Live serves and Target does not.
func (u Upgrade) removedVersions() []string {
	return slices.DeleteFunc(crd.ServedVersions(u.Live), func(version string) bool { return serves(u.Target, version) })
}

// addedVersions returns the versions that Target serves and Live does not.
func (u Upgrade) addedVersions() []string {
	return Upgrade{Live: u.Target, Target: u.Live}.removedVersions()
}

// outcome is the CRD that stands after the upgrade.
func (u Upgrade) outcome() *definition {
	if u.Target != nil {
		return u.Target
	}
	return u.Live
}

// Between returns the hazards that the two CRDs show by themselves. It fails only on
// a schema that the API server would refuse, and then still returns the others.
func Between(u Upgrade) ([]Hazard, error) {
	if u.Target == nil {
		return nil, nil
	}
	unconverted, err := noWebhook(u)
	return slices.Concat(scopeChanged(u), downgrade(u), unconverted, placeholderCA(u), legacyPruning(u)), err
}

// Fate says whether a version of the live CRD is no longer served (gone) or soon
// will not be. The text is empty for one that stays.
func (u Upgrade) Fate(version string) (text string, gone bool) {
	if !serves(u.Live, version) {
		return version + ", which is no longer served", true
	}
	if !serves(u.outcome(), version) {
		return version + ", which the coming CRD does not serve", false
	}
	return "", false
}
