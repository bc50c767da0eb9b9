package convert

import (
	"regexp"

	"go.yaml.in/yaml/v3"

	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// A document is sealed if it carries a checksum or a signature of its own text, which any edit would break.

var encryptedValue = regexp.MustCompile(`ENC\[AES256_GCM,`)

// sealOf returns what to tell the user of a sealed document, and "" for any other.
func sealOf(root *yaml.Node) string {
	switch {
	case input.Lookup(root, "sops", "mac") != nil:
		return "SOPS has encrypted this file, and its checksum covers the plain fields too: decrypt it, convert it, and encrypt it again"
	case input.Lookup(root, "metadata", "annotations", "cosign.sigstore.dev/signature") != nil:
		return "this manifest is signed: take the signature off, convert it, and sign it again"
	}
	return ""
}

// sealed lists an object that the steps would change, or might if they could see its values. It never converts one.
func (o *object) sealed() {
	if o.isCurrent(o.gvk) && o.oldSchemas.Get(o.gvk) == nil {
		return
	}
	o.before.Delete("sops")
	notes := len(o.Notes)
	after, err := o.migrateWithDefaults()
	o.Notes = o.Notes[:notes]
	needsEdit := err != nil || !jsontree.Equal(o.before, after.value) || after.result != nil && len(after.result.Emitted) > 0
	for _, path := range findStrings(o.before, encryptedValue) {
		needsEdit = needsEdit || o.stepThatInspects(path) != nil
	}
	if needsEdit {
		o.note(Manual, nil, "%s", o.seal)
	}
}

// encryptedType lists a document whose kind is encrypted too, unless its keys show that it is a Secret or a ConfigMap.
func (j *job) encryptedType(n *yaml.Node) {
	hasData := input.Lookup(n, "data") != nil || input.Lookup(n, "stringData") != nil
	for _, gk := range j.kinds {
		if j.hasOldVersion(gk) && hasData == (gk == secretKind || gk.Group == "" && gk.Kind == "ConfigMap") {
			message := "SOPS has encrypted the kind, so it may be out of date: pipe sops -d through convert --check, then --exclude the file"
			j.Notes = append(j.Notes, Note{Code: Manual, Line: n.Line, Message: message})
			return
		}
	}
}
