package migrations

import (
	"context"
	"fmt"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/crd"
	"github.com/crdshift/crdshift/migrations/internal/kube"
)

// tryTarget sends the target as a dry run, and takes over what the API server makes of
// it. An older server drops what it does not know, and the CRD would never look installed.
func (j *job) tryTarget(ctx context.Context) error {
	if j.live == nil || j.has(j.target.Spec) {
		return nil
	}
	// The target may drop a version only once storedVersions is trimmed.
	spec := j.finalSpec()
	for _, name := range j.live.Status.StoredVersions {
		if crd.Version(j.target, name) == nil {
			spec.Versions = append(slices.Clip(spec.Versions), apiextensionsv1.CustomResourceDefinitionVersion{
				Name: name, Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object"}},
			})
		}
	}
	reply, err := j.put(ctx, spec, nil, true)
	if err == nil {
		j.target.Spec.Versions = reply.Spec.Versions[:len(j.target.Spec.Versions)]
	}
	if kube.Refused(err) {
		j.rejection, err = err, nil
	}
	return err
}

// checkCRDs reports the CRDs that the API server would not take.
func (j *job) checkCRDs(ctx context.Context) (err error) {
	what := "the new CRD"
	switch err = j.rejection; {
	case err != nil:
	case j.live == nil:
		err = j.create(ctx, true)
	case j.needsBridge():
		what = "the bridge"
		_, err = j.put(ctx, j.bridgeSpec(j.version), nil, true)
	}
	if kube.Refused(err) {
		j.tally.fail(&fault{code: "CRDRejected", cause: fmt.Sprintf("the API server rejects %s: %v", what, err),
			cure: "mend the CRD; its scope, group, plural and kind cannot change"})
		return nil
	}
	return err
}
