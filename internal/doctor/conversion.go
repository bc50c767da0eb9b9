package doctor

import (
	"context"
	"fmt"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
)

func conversionWebhook(c *apiextensionsv1.CustomResourceDefinition) *apiextensionsv1.WebhookClientConfig {
	if conversion := c.Spec.Conversion; conversion != nil && conversion.Webhook != nil {
		return conversion.Webhook.ClientConfig
	}
	return nil
}

// checkConversion explains the versions that could not be listed.
func (s *scan) checkConversion(ctx context.Context, failures map[string]error) {
	client := conversionWebhook(s.live)
	var versions, evidence []string
	for _, version := range s.kind.served {
		err := failures[version]
		if err == nil {
			continue
		}
		// Where a webhook hangs, the error is a plain timeout.
		if apierrors.IsForbidden(err) || apierrors.IsResourceExpired(err) || client == nil && !apierrors.IsInternalError(err) {
			s.skip(fmt.Errorf("listing %s: %w", s.kind.name, err), objectCodes...)
			continue
		}
		versions = append(versions, version)
		evidence = append(evidence, fmt.Sprintf("listing %s: %v", version, err))
	}
	// With no object, every list passes whatever the state of the webhook.
	untried := client != nil && s.objects == 0 && len(failures) == 0 && len(s.kind.served) > 1
	if len(versions) == 0 && !untried {
		return
	}

	f := Finding{
		Code: ConversionFailing, Severity: errorIf(!untried), Object: s.kind.object(),
		Cause:    fmt.Sprintf("its objects cannot be listed at %s, which also stalls garbage collection and the deletion of namespaces", strings.Join(versions, ", ")),
		Evidence: evidence,
		Advice:   "Fix what the error names, in the webhook or in the object. Do not switch the conversion to None: objects would lose the fields that differ between versions.",
	}
	var trouble *fault
	if client != nil {
		call := call{caBundle: client.CABundle}
		if service := client.Service; service != nil {
			call.service, call.port = types.NamespacedName{Namespace: service.Namespace, Name: service.Name}, service.Port
		}
		trouble = s.diagnose(ctx, call, ConversionFailing)
	}
	if untried {
		if trouble == nil {
			return
		}
		f.Cause = "it has no objects yet, and its conversion webhook cannot be called"
	}
	if trouble != nil {
		f.Evidence = append(append(f.Evidence, "the conversion webhook: "+trouble.cause), trouble.evidence...)
		f.Cure, f.Advice = trouble.cure, trouble.advice
	}
	s.add(f)
}
