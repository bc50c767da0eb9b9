// Package marks names what a migration run leaves on objects in a cluster, so
// that the migrator, which writes the marks, and doctor, which reads them, agree.
package marks

import (
	"encoding/json"
	"fmt"
	"strings"
)

const (
	// RunAnnotation, on a CRD, holds the Run that last worked on it.
	RunAnnotation = "crdshift.dev/run"
	// LockAnnotation, on a CRD, names the process that is working on it.
	LockAnnotation = "crdshift.dev/lock"
	// EmittedAnnotation, on an emitted object, names its source as Kind/name.
	EmittedAnnotation = "crdshift.dev/emitted-from"
	// RenewedAnnotation, on an emitted object that a run has written again, holds the
	// generation which that gave it.
	RenewedAnnotation = "crdshift.dev/emitted-generation"
	// CheckedAnnotation is what a person puts on an object that a run is in doubt about.
	CheckedAnnotation = "crdshift.dev/checked"
	// ExemptionPrefix starts the name of the matchConditions entry that
	// --bypass-webhooks adds to an admission webhook.
	ExemptionPrefix = "crdshift.dev/migrator-"
	// PrivateVersion is the version at which an unfinished run of an earlier release may have left a CRD.
	PrivateVersion = "v0crdshift"
	// HostedPath ends the URL or the Service path of a conversion webhook that a run hosts itself.
	HostedPath = "/crdshift-run"
	// IncludesAnnotation, on a CRD, names the last Migration within a version that its schemas include.
	IncludesAnnotation = "crdshift.dev/includes"
	// IncludesPath, followed by such a name, ends the path of a conversion webhook that is to convert for that CRD.
	IncludesPath = "/includes/"
	// ExpandedAnnotation, on a CRD, says what it has beyond its release's schemas, for writes in an old shape.
	ExpandedAnnotation = "crdshift.dev/expanded"
	// GuardAnnotation, on the policy that guards a CRD, says what it protects.
	GuardAnnotation = "crdshift.dev/guard"
	// JobCRDsAnnotation, on a generated Job, names its CRDs. JobSelector selects those Jobs.
	JobCRDsAnnotation = "crdshift.dev/crds"
	JobSelector       = "app.kubernetes.io/name=crdshift,app.kubernetes.io/component=migrate"
	// HelmReleaseAnnotation is what Helm puts on each object of a release's templates.
	HelmReleaseAnnotation = "meta.helm.sh/release-name"
	// AdmitPath is where a webhook converts those.
	AdmitPath = "/admit"
	// OldWriteField starts the name of a field that no object has. In managedFields, it marks a manager that writes an old shape.
	OldWriteField = "crdshift.dev/old-write"
	// FieldManager is the migrator's name in managedFields.
	FieldManager = "crdshift"
	// PendingManager is a second name of the migrator, which an unfinished run of an earlier release may have left.
	PendingManager = "crdshift-pending"
	// EmitManager is its name on an emitted object, of which it owns only EmittedAnnotation.
	EmitManager = "crdshift-emit"
	// OwnersManager is its name on a dependent, between the two writes that mend an owner reference.
	OwnersManager = "crdshift-owners"
	// RunFormat is the format version of Run.
	RunFormat = 1
)

// State says how far a run got.
type State string

// The states of a run. In the first two, a bridge may stand.
const (
	Running     State = "running"
	RollingBack State = "rollingBack"
	Finished    State = "finished"
)

// Run is the value of RunAnnotation.
type Run struct {
	Format int    `json:"format"`
	ID     string `json:"id"`
	State  State  `json:"state"`
	// Migrations is a digest of the Migrations that the run applied to this kind.
	Migrations string `json:"migrations,omitempty"`
	// Generation is that of the CRD after the run's last change to it.
	Generation int64 `json:"generation,omitempty"`
	// Schemas is, while the run lasts, the digest of the schemas that the CRD had then.
	Schemas string `json:"schemas,omitempty"`
	// StoredAs is the version in which a complete pass left every object.
	StoredAs string `json:"storedAs,omitempty"`
	// The backup is in Secrets in Namespace, or else in files under BackupDir.
	Namespace string `json:"namespace,omitempty"`
	BackupDir string `json:"backupDir,omitempty"`
	// Exempts is true if admission webhooks may hold an exemption named ExemptionPrefix+ID.
	Exempts bool `json:"exempts,omitempty"`
	// Stopped lists what --stop scaled to zero.
	Stopped []Workload `json:"stopped,omitempty"`
	// Since is, while a rollback lasts, the objects' resourceVersion before it changed any.
	Since string `json:"since,omitempty"`
	// Past is what the finished runs have made of the CRD. The first release did not write it.
	Past *Past `json:"past,omitempty"`
}

// Past is what a CRD and its objects have been through.
type Past struct {
	// Migrations are those within a version, oldest first.
	Migrations []Migration `json:"migrations,omitempty"`
	// Releases are the schemas that the CRD has had, oldest first. The last is what the last run left.
	Releases []Release `json:"releases,omitempty"`
	// Fields holds the paths that Migrations have put values at, for each version.
	Fields map[string][]string `json:"fields,omitempty"`
}

// Migration identifies a Migration within a version.
type Migration struct {
	Name   string `json:"name"`
	Digest string `json:"digest"`
}

// Release is one state of a CRD's schemas.
type Release struct {
	// Schemas is their digest.
	Schemas string `json:"schemas"`
	// Includes is how many of the Migrations they include.
	Includes int `json:"includes,omitempty"`
}

// ReadRun returns the Run in a CRD's annotations, or nil if there is none.
func ReadRun(annotations map[string]string) (*Run, error) {
	text, ok := annotations[RunAnnotation]
	if !ok {
		return nil, nil
	}
	var run Run
	if err := json.Unmarshal([]byte(text), &run); err != nil {
		return nil, fmt.Errorf("annotation %s is damaged: %w", RunAnnotation, err)
	}
	if run.Format != RunFormat {
		return nil, fmt.Errorf("annotation %s has format %d, and this crdshift reads format %d: use a newer crdshift", RunAnnotation, run.Format, RunFormat)
	}
	return &run, nil
}

// LeaseName is the name of the Lease that shows the holder of a CRD's lock to be alive.
func LeaseName(crd string) string { return ownName("crdshift-", crd) }

func ownName(prefix, crd string) string {
	const limit = 253
	return prefix + crd[max(0, len(prefix)+len(crd)-limit):]
}

// GuardName is the name of the admission policy that guards a CRD, and of its binding.
func GuardName(crd string) string { return LeaseName(crd) }

// HoldName is the name of the admission policy that holds a CRD and its objects during a run, and of its binding.
func HoldName(crd string) string { return LeaseName("hold-" + crd) }

// ReportName is the name of the Secret that holds the last report on a CRD.
func ReportName(crd string) string { return ownName("crdshift-report-", crd) }

// IsOwnPolicy reports whether an admission policy is a guard or a hold.
func IsOwnPolicy(name string) bool { return strings.HasPrefix(name, GuardName("")) }

// LiftCommand is the command line that lifts a hold with no run.
func LiftCommand(crd string) string {
	return "kubectl delete validatingadmissionpolicybinding,validatingadmissionpolicy " + HoldName(crd)
}

// HoldEffect tells a person what a CRD's hold does.
func HoldEffect(crd string) string {
	return "the ValidatingAdmissionPolicy " + HoldName(crd) + " refuses changes to the CRD's versions, and to the fields that the run is moving"
}

// ConfigurationName is the name of the MutatingWebhookConfiguration that goes with an expanded CRD.
func ConfigurationName(crd string) string { return LeaseName(crd) }

// AdmissionSuffix ends the name of each webhook in it.
const AdmissionSuffix = ".old-writes.crdshift.dev"
