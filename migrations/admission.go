package migrations

import (
	"context"
	"regexp"

	"github.com/crdshift/crdshift/internal/doctor"
)

var failedWebhook = regexp.MustCompile(`failed calling webhook "[^"]*"`)

func isWebhookFailure(err error) bool { return err != nil && failedWebhook.MatchString(err.Error()) }

func webhookFault(err error) *fault {
	return &fault{
		code: "WebhookUnreachable", cause: failedWebhook.FindString(err.Error()) + ", which blocks the writes",
		cure: "bring the admission webhook up, or run with --bypass-webhooks",
	}
}

// checkAdmission writes one object back as a dry run. That is the verdict on the
// admission webhooks, and doctor's checks give the reason.
func (j *job) checkAdmission(ctx context.Context) error {
	if j.sample == nil {
		return nil
	}
	e := newEndpoint(j.client, j.live, versionOf(j.sample))
	object, err := e.get(ctx, j.sample)
	if object != nil {
		if _, err = e.put(ctx, object, "", true); !isWebhookFailure(err) && e.hasStatus {
			_, err = e.put(ctx, object, "/status", true)
		}
	}
	if !isWebhookFailure(err) {
		return context.Cause(ctx) // whatever else is wrong with one object stops only that one
	}
	f := webhookFault(err)
	findings, _ := doctor.AdmissionFindings(ctx, j.client.Config, j.live) // it may need permissions that the run does not
	for _, finding := range findings {
		if finding.Severity == doctor.Error {
			f.cause += "; " + finding.Object + ": " + finding.Cause
		}
	}
	j.tally.fail(f)
	return nil
}
