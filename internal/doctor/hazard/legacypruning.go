package hazard

// legacyPruning is about spec.preserveUnknownFields, which survives on CRDs that were first
// created as v1beta1. The API server lets it be turned off, and never on.
func legacyPruning(u Upgrade) []Hazard {
	h := Hazard{Code: LegacyPruning, CRD: u.Target.Name}
	isSet := u.Live != nil && u.Live.Spec.PreserveUnknownFields
	switch staysSet := u.Target.Spec.PreserveUnknownFields; {
	case isSet && staysSet:
		h.Cause = "the new CRD keeps the legacy spec.preserveUnknownFields, which a migration that changes objects has to turn off, and which cannot be turned on again"
	case isSet:
		h.Cause = "the new CRD turns the legacy spec.preserveUnknownFields off: fields outside its schema are pruned from then on, and no rollback can turn it on again"
	case staysSet:
		h.Cause, h.Blocks = "the new CRD sets the legacy spec.preserveUnknownFields, which the API server refuses", true
	default:
		return nil
	}
	return []Hazard{h.withCure("Ship the CRD with spec.preserveUnknownFields: false, and with x-kubernetes-preserve-unknown-fields: true where unknown fields have to stay. crdshift plan names those that would be lost.", "")}
}
