package kube

import (
	"errors"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// The API server gives these causes only in the text of its answer.
var (
	invalidGroupVersion = regexp.MustCompile(`request to convert CR from an invalid group/version: [^/\s]+/([a-z0-9-]+)`)
	failedWebhook       = regexp.MustCompile(`failed calling webhook "[^"]*"`)
	denial              = regexp.MustCompile(`admission webhook "[^"]*" denied the request|AdmissionPolicy '[^']*'.* denied request|policy '[^']*'.* denied request`)
)

// LostVersion returns the version in which an object is stored although its CRD does
// not have it, if that is why a list failed.
func LostVersion(err error) string {
	if Refused(err) {
		if match := invalidGroupVersion.FindStringSubmatch(err.Error()); match != nil {
			return match[1]
		}
	}
	return ""
}

// IsConversionFailure reports whether a conversion webhook is why a request failed.
func IsConversionFailure(err error) bool {
	return err != nil && strings.Contains(err.Error(), "conversion webhook for ")
}

// FailedWebhook returns the words that name an admission webhook which did not answer, or "".
func FailedWebhook(err error) string {
	if err == nil {
		return ""
	}
	return failedWebhook.FindString(err.Error())
}

// IsDenial reports whether an admission webhook or policy has refused a write.
func IsDenial(err error) bool { return Refused(err) && denial.MatchString(err.Error()) }

// IsNamespaceGone reports whether a write failed since its object has outlived its namespace.
func IsNamespaceGone(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && apierrors.IsNotFound(err) && status.ErrStatus.Details.Kind == "namespaces"
}
