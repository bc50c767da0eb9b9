package v1alpha1

// The name and the format version of a project's file.
const (
	ProjectFile    = "crdshift.yaml"
	ProjectVersion = 1
)

// Project is the content of crdshift.yaml. Its paths start at the directory that holds the file.
type Project struct {
	// Version is that of this file's format, which is 1.
	Version int `json:"version"`
	// CRDs are the files, directories, charts or kustomizations with the CRDs that a release ships.
	CRDs []string `json:"crds"`
	// Exclude leaves out the CRDs whose name, group, plural or kind matches one of these patterns.
	Exclude []string `json:"exclude,omitempty"`
	// Helm has the charts among the CRDs' paths rendered by helm template. Templated CRDs need it.
	Helm *Helm `json:"helm,omitempty"`
	// Migrations is the directory of the Migration files.
	Migrations string `json:"migrations"`
	// Samples are files or directories with manifests that are kept in the latest shape.
	Samples []string `json:"samples,omitempty"`
	// Golden is a directory of golden files for the Migrations.
	Golden string `json:"golden,omitempty"`
	// Tags is the pattern of the Git tags of releases, such as v*.
	Tags string `json:"tags"`
	// Allow accepts the breaking changes that no Migration can handle, each as CODE or CODE:PATH.
	Allow []string `json:"allow,omitempty"`
	// Conversion says whose code answers at the CRDs' conversion webhook.
	Conversion ConversionServer `json:"conversion,omitempty"`
	// Notes is the directory for the upgrade notes, which get a file for each release.
	Notes string `json:"notes,omitempty"`
	// Job is the Job that upgrades a cluster, as crdshift manifests job prints it.
	Job *Manifests `json:"job,omitempty"`
	// Webhook is the conversion webhook, as crdshift manifests webhook prints it.
	Webhook *Manifests `json:"webhook,omitempty"`
}

// Helm says how a chart is rendered.
type Helm struct {
	// Flags are passed to helm template, such as --set=crds.enabled=true.
	Flags []string `json:"flags,omitempty"`
}

// ConversionServer is whose code a conversion webhook runs.
type ConversionServer string

// The servers of a conversion.
const (
	ConversionByCrdshift ConversionServer = "crdshift"
	ConversionByOwnCode  ConversionServer = "own"
)

// Manifests is a file that crdshift manifests writes.
type Manifests struct {
	// File is where it goes.
	File string `json:"file"`
	// Image is the reference of crdshift's image in your registry.
	Image string `json:"image"`
	// Flags are further flags of the command, such as --hook=helm.
	Flags []string `json:"flags,omitempty"`
}
