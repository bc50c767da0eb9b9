package kube

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/crdshift/crdshift/internal/jsontree"
)

// A page aims at pageBytes, whatever the size of the objects.
const (
	firstPageLength = 50
	maxPageLength   = 500
	pageBytes       = 2 << 20
)

// maxRestarts bounds the expired tokens of one list. One comes every five minutes or so.
const maxRestarts = 100

// Page is a part of a list.
type Page struct {
	Items           []*jsontree.Node
	ResourceVersion string
	// Query asks for the same page again, also at another version.
	Query url.Values

	next string
	size int
}

// List calls visit for each page of a resource. client-go's pager decodes every
// object and gives up on an expired token, which a slow run has to outlast. Past
// such a token the pages are of a later moment than the first.
func (c *Client) List(ctx context.Context, r Request, visit func(Page) error) error {
	query, restarts := url.Values{"limit": {strconv.Itoa(firstPageLength)}}, 0
	maps.Copy(query, r.Query)
	for {
		r.Query = maps.Clone(query)
		page, err := c.Page(ctx, r)
		if status, ok := errors.AsType[*apierrors.StatusError](err); ok && code(err) == http.StatusGone && restarts < maxRestarts {
			// The server offers a token that goes on from here. Without one, start over.
			query.Set("continue", status.ErrStatus.Continue)
			restarts++
			continue
		}
		if err != nil {
			return err
		}
		if err := visit(page); err != nil || page.next == "" {
			return err
		}
		query.Set("continue", page.next)
		query.Set("limit", strconv.Itoa(max(1, min(maxPageLength, pageBytes*len(page.Items)/page.size))))
	}
}

// Page reads one page.
func (c *Client) Page(ctx context.Context, r Request) (Page, error) {
	r.Method = http.MethodGet
	data, err := c.Do(ctx, r)
	if err != nil {
		return Page{}, err
	}
	list, err := jsontree.NewScanner(data).Value(2)
	if err != nil {
		return Page{}, err
	}
	page := Page{
		ResourceVersion: strings.Clone(list.Get("metadata", "resourceVersion").Text()),
		Query:           r.Query, next: list.Get("metadata", "continue").Text(), size: len(data),
	}
	for _, m := range list.Get("items").Members() {
		page.Items = append(page.Items, m.Value)
	}
	return page, nil
}

// Object sends a request whose reply is one object.
func (c *Client) Object(ctx context.Context, r Request) (*jsontree.Node, error) {
	data, err := c.Do(ctx, r)
	if err != nil {
		return nil, err
	}
	return jsontree.NewScanner(data).Value(2)
}
