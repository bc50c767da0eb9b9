package doctor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"

	"github.com/crdshift/crdshift/internal/doctor/hazard"
	"github.com/crdshift/crdshift/internal/migrate/marks"
)

var lostVersion = regexp.MustCompile(`request to convert CR from an invalid group/version: [\w.-]+/([\w-]+)`)

// checkConversion explains the versions that could not be listed.
func (s *scan) checkConversion(ctx context.Context, failures map[string]error) {
	client := hazard.ConversionWebhook(s.live)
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
	var fault *hazard.Fault
	if client != nil {
		var err error
		fault, err = s.cluster.Diagnose(ctx, hazard.ConversionCall(client))
		s.skip(err, ConversionFailing)
	}
	if untried && fault == nil {
		return
	}

	f := Finding{
		Code: ConversionFailing, Severity: errorIf(!untried), Object: s.kind.object(),
		Cause:    fmt.Sprintf("its objects cannot be listed at %s, which also stalls garbage collection and the deletion of namespaces", strings.Join(versions, ", ")),
		Evidence: evidence,
		Advice:   "Fix what the error names, in the webhook or in the object. Do not switch the conversion to None: objects would lose the fields that differ between versions.",
	}
	if untried {
		f.Cause = "it has no objects yet, and its conversion webhook cannot be called"
	}
	if fault != nil {
		f.Evidence = append(append(f.Evidence, "the conversion webhook: "+fault.Cause), fault.Evidence...)
	}
	lost := lostVersion.FindStringSubmatch(strings.Join(evidence, "\n"))
	down := fault != nil || len(versions) > 0 && unanswered(failures[versions[0]])
	switch {
	case lost != nil:
		f.Cause = fmt.Sprintf("objects are stored as %s, which has left the CRD, so %s", lost[1], f.Cause)
		f.Advice = fmt.Sprintf("crdshift migrate stores them again. If the fields of %s differ from today's, give it the Migration with -m.", lost[1])
		f.Cure = s.migrateCommand(s.kind)
	case down && isHosted(client):
		f.Advice = "A crdshift migrate process hosted this webhook, and has gone. Run that same command again, or roll back."
		if run, _ := marks.ReadRun(s.live.Annotations); run != nil { // checkRun reports a damaged mark
			f.Cure = s.settleCommand(s.kind, run)
		}
	case fault != nil:
		f.Cure, f.Advice = fault.Command, fault.Advice
	case !down:
		f.Evidence = append(s.unconvertible(ctx, versions[0]), f.Evidence...)
	}
	s.add(f)
}

// unanswered reports whether a list failed for want of any reply from the webhook.
func unanswered(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	timedOut := !ok || status.ErrStatus.Code == http.StatusGatewayTimeout
	return timedOut || strings.Contains(err.Error(), `failed: Post "`)
}

func isHosted(client *apiextensionsv1.WebhookClientConfig) bool {
	if client == nil {
		return false
	}
	address := client.URL
	if client.Service != nil {
		address = client.Service.Path
	}
	return strings.HasSuffix(ptr.Deref(address, ""), marks.HostedPath)
}
