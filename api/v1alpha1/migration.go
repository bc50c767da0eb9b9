package v1alpha1

// The apiVersion and kind of a Migration file.
const (
	APIVersion = "crdshift.dev/v1alpha1"
	Kind       = "Migration"
)

// Migration describes how the objects of one kind change from one shape to the next.
type Migration struct {
	// APIVersion is crdshift.dev/v1alpha1.
	APIVersion string `json:"apiVersion"`
	// Kind is Migration.
	Kind     string        `json:"kind"`
	Metadata Metadata      `json:"metadata"`
	Spec     MigrationSpec `json:"spec"`
}

// Metadata names a Migration.
type Metadata struct {
	// Name appears in reports and errors.
	Name string `json:"name"`
	// Namespace is ignored.
	Namespace string `json:"namespace,omitempty"`
	// Labels are ignored.
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations are ignored.
	Annotations map[string]string `json:"annotations,omitempty"`
}

// MigrationSpec says which objects change, and how.
type MigrationSpec struct {
	// Group is the API group of the objects, or "" for the core group.
	Group string `json:"group"`
	// Kind is the kind of the objects.
	Kind string `json:"kind"`
	// ToGroup is the API group that the objects move to. With it or ToKind, the Migration is a move:
	// each object is created anew, and the steps may also write metadata.name and metadata.namespace.
	ToGroup string `json:"toGroup,omitempty"`
	// ToKind is the kind that the objects move to.
	ToKind string `json:"toKind,omitempty"`
	// From is the version with the old shape.
	From string `json:"from"`
	// To is the version with the new shape. It equals From for a change within one version.
	To string `json:"to"`
	// Steps run in order. Going back, their inverses run in reverse order.
	Steps []Step `json:"steps,omitempty"`
	// Blocks are named lists of steps, which any loaded Migration can run with use.
	Blocks map[string][]Step `json:"blocks,omitempty"`
	// Params are values that differ by installation, each with its default. CEL reads them as params.NAME.
	Params map[string]any `json:"params,omitempty"`
	// Accept lists findings that diff and test are to pass. plan and migrate still judge real objects.
	Accept []Acceptance `json:"accept,omitempty"`
	// Schemas gives a subtree that the CRD leaves free-form the schema at KIND.PATH, for diff and test.
	Schemas map[string]string `json:"schemas,omitempty"`
}

// Acceptance is a finding that the author has reviewed.
type Acceptance struct {
	// Code is that of diff or of test. Stricter stands for all validation that a version adds.
	Code string `json:"code"`
	// Path is the field, in either version, at and below which it holds. The default is the whole object.
	Path string `json:"path,omitempty"`
	// Reason says why it is no fault.
	Reason string `json:"reason"`
}
