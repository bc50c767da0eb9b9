package doctor

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/internal/phrase"
)

const (
	maxUnconvertible = 5
	// firstSearchPage is a power of two, so that halving it ends on one object.
	firstSearchPage = 256
)

// unconvertible names the first few objects that fail a list at a version, which the
// API server's error does not. It halves a failing page until one object is left, and
// asks another version for that one's name: continue tokens hold across versions.
func (s *scan) unconvertible(ctx context.Context, version string) (lines []string) {
	token, previous := "", ""
	for size := int64(firstSearchPage); len(lines) < maxUnconvertible && ctx.Err() == nil; {
		page, err := s.page(ctx, version, token, size)
		if err != nil && (unanswered(err) || !apierrors.IsInternalError(err)) {
			return lines
		}
		if err != nil && size > 1 {
			size /= 2
			continue
		}
		if err != nil {
			if page = s.oneAtAnyVersion(ctx, token); page == nil {
				return append(lines, unnamed(previous, version))
			}
			lines = append(lines, fmt.Sprintf("%s cannot be converted to %s", s.describeLast(page), version))
			size = firstSearchPage
		}
		if page.Continue == "" {
			break
		}
		token, previous = page.Continue, s.describeLast(page)
	}
	return lines
}

func (s *scan) page(ctx context.Context, version, token string, size int64) (*metav1.PartialObjectMetadataList, error) {
	return s.client.Metadata.Resource(s.kind.resource().WithVersion(version)).List(ctx, metav1.ListOptions{Continue: token, Limit: size})
}

func (s *scan) oneAtAnyVersion(ctx context.Context, token string) *metav1.PartialObjectMetadataList {
	for _, version := range s.kind.served {
		if page, err := s.page(ctx, version, token, 1); err == nil && len(page.Items) == 1 {
			return page
		}
	}
	return nil
}

func (s *scan) describeLast(page *metav1.PartialObjectMetadataList) string {
	if len(page.Items) == 0 {
		return ""
	}
	last := page.Items[len(page.Items)-1]
	return phrase.Object(s.kind.Kind, last.Namespace, last.Name)
}

func unnamed(previous, version string) string {
	place := "the first object"
	if previous != "" {
		place = "the object after " + previous
	}
	return fmt.Sprintf("%s, by namespace and name, cannot be converted to %s, and no served version shows its name", place, version)
}
