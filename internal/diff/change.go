// Package diff compares two sets of CRDs, and drafts the Migration between them.
package diff

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/object/objpath"
)

// Code names a class of change. Codes are stable.
type Code string

// The codes. docs/reference/diff.md says what each means.
const (
	CRDAdded           Code = "CRDAdded"
	CRDRemoved         Code = "CRDRemoved"
	CRDMoved           Code = "CRDMoved"
	ScopeChanged       Code = "ScopeChanged"
	NamesChanged       Code = "NamesChanged"
	ConversionChanged  Code = "ConversionChanged"
	NoWebhook          Code = "NoWebhook"
	VersionAdded       Code = "VersionAdded"
	VersionRemoved     Code = "VersionRemoved"
	VersionUnserved    Code = "VersionUnserved"
	VersionDeprecated  Code = "VersionDeprecated"
	StorageChanged     Code = "StorageChanged"
	SubresourceChanged Code = "SubresourceChanged"
	SelectableChanged  Code = "SelectableFieldsChanged"
	ColumnsChanged     Code = "ColumnsChanged"
	DanglingPath       Code = "DanglingPath"
	WebhookPath        Code = "WebhookPath"

	FieldAdded          Code = "FieldAdded"
	FieldRemoved        Code = "FieldRemoved"
	FieldDeprecated     Code = "FieldDeprecated"
	TypeChanged         Code = "TypeChanged"
	FormatChanged       Code = "FormatChanged"
	NullableChanged     Code = "NullableChanged"
	RequiredAdded       Code = "RequiredAdded"
	RequiredRemoved     Code = "RequiredRemoved"
	EnumNarrowed        Code = "EnumNarrowed"
	EnumWidened         Code = "EnumWidened"
	DefaultAdded        Code = "DefaultAdded"
	DefaultChanged      Code = "DefaultChanged"
	DefaultRemoved      Code = "DefaultRemoved"
	BoundTightened      Code = "BoundTightened"
	BoundRelaxed        Code = "BoundRelaxed"
	PatternChanged      Code = "PatternChanged"
	RuleAdded           Code = "RuleAdded"
	RuleChanged         Code = "RuleChanged"
	RuleRemoved         Code = "RuleRemoved"
	CompositionChanged  Code = "CompositionChanged"
	ListTypeChanged     Code = "ListTypeChanged"
	ListKeysChanged     Code = "ListKeysChanged"
	MapTypeChanged      Code = "MapTypeChanged"
	UnknownFieldsPruned Code = "UnknownFieldsPruned"
	UnknownFieldsKept   Code = "UnknownFieldsKept"
	EmbeddedChanged     Code = "EmbeddedResourceChanged"
	DescriptionChanged  Code = "DescriptionChanged"

	Unknown Code = "Unknown"
)

// Codes lists them all.
var Codes = []Code{
	CRDAdded, CRDRemoved, CRDMoved, ScopeChanged, NamesChanged, ConversionChanged, NoWebhook, VersionAdded, VersionRemoved, VersionUnserved,
	VersionDeprecated, StorageChanged, SubresourceChanged, SelectableChanged, ColumnsChanged, FieldAdded, FieldRemoved, TypeChanged,
	FormatChanged, NullableChanged, RequiredAdded, RequiredRemoved, EnumNarrowed, EnumWidened, DefaultAdded, DefaultChanged,
	DefaultRemoved, BoundTightened, BoundRelaxed, PatternChanged, RuleAdded, RuleChanged, RuleRemoved, CompositionChanged,
	ListTypeChanged, ListKeysChanged, MapTypeChanged, UnknownFieldsPruned, UnknownFieldsKept, EmbeddedChanged, DescriptionChanged,
	DanglingPath, WebhookPath, FieldDeprecated, Unknown,
}

// Status says what a change asks of the author.
type Status string

// The statuses. Only Breaking is a finding.
const (
	Breaking Status = "breaking"
	// Handled would be breaking without the Migrations.
	Handled Status = "handled"
	// Allowed is breaking, and the caller has accepted it.
	Allowed Status = "allowed"
	// Notice breaks nothing, and users should hear of it.
	Notice Status = "notice"
	Safe   Status = "safe"
)

// Change is one difference.
type Change struct {
	CRD string `json:"crd"`
	// From and To are versions, equal for a change within one and empty for one to the whole CRD.
	From   string `json:"from,omitempty"`
	To     string `json:"to,omitempty"`
	Code   Code   `json:"code"`
	Status Status `json:"status"`
	// Path is the field in the old schema, or in the new one if only that has it.
	Path    string `json:"path,omitempty"`
	Message string `json:"message"`

	// what is the Message of a change to a field, without the place where that lands.
	what string
	// stepless marks a breaking change for which a Migration needs no step.
	stepless bool
	// isGoingBack marks a change on the way from a later version to an earlier one, and isFilled a new field that steps give a value.
	isGoingBack, isFilled bool
	// at is where the steps leave the field, and old and next are its schemas.
	at        objpath.Path
	old, next *props
}

// Paths returns the field of a change in the old schema and in the new. It returns none for a change to a whole CRD or version.
func (c Change) Paths() []objpath.Path { return c.finding().Paths }

type (
	definition = apiextensionsv1.CustomResourceDefinition
	version    = apiextensionsv1.CustomResourceDefinitionVersion
	props      = apiextensionsv1.JSONSchemaProps
)

func breakingIf(condition bool) Status {
	if condition {
		return Breaking
	}
	return Safe
}
