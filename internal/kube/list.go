package kube

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// MaxPageLength is the most objects in a page. The plans for one page are most of a run's memory.
const MaxPageLength = 300

// A page aims at pageBytes, going by the objects of the page before. If its own turn out much
// larger, the reply is given up at maxPageBytes, and fewer are asked for.
const (
	firstPageLength = 50
	pageBytes       = 2 << 20
	maxPageBytes    = 2 * pageBytes
	// shortListBytes is what dozens of kinds can hold at once.
	shortListBytes = 256 << 10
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

// IsLast reports whether nothing follows the page.
func (p Page) IsLast() bool { return p.next == "" }

// IsShortList reports whether nothing follows the page, and it takes little memory.
func (p Page) IsShortList() bool { return p.IsLast() && p.size <= shortListBytes }

// Bytes returns its size on the wire.
func (p Page) Bytes() int { return p.size }

// List calls visit for each page of a resource. client-go's pager decodes every
// object and gives up on an expired token, which a slow run has to outlast. Past
// such a token the pages are of a later moment than the first.
func (c *Client) List(ctx context.Context, r Request, visit func(Page) error) error {
	query, length, restarts := url.Values{}, firstPageLength, 0
	maps.Copy(query, r.Query)
	for {
		query.Set("limit", strconv.Itoa(length))
		r.Query, r.maxReply = maps.Clone(query), maxPageBytes
		if length == 1 {
			r.maxReply = 0 // one object is as large as it is
		}
		page, err := c.Page(ctx, r)
		if cut, ok := errors.AsType[longReply](err); ok {
			length = max(1, min(length/2, itemsIn(cut.start[:pageBytes])))
			continue
		}
		if status, ok := errors.AsType[*apierrors.StatusError](err); ok && code(err) == http.StatusGone && restarts < maxRestarts {
			// The server offers a token that goes on from here. Without one, start over.
			query.Set("continue", status.ErrStatus.Continue)
			restarts++
			continue
		}
		if err != nil {
			return err
		}
		if err := visit(page); err != nil || page.IsLast() {
			return err
		}
		query.Set("continue", page.next)
		length = max(1, min(MaxPageLength, pageBytes*len(page.Items)/page.size))
	}
}

// itemsIn counts those that are whole in the start of a list.
func itemsIn(start []byte) (count int) {
	decoder := json.NewDecoder(bytes.NewReader(start))
	var skipped json.RawMessage
	_, _ = decoder.Token() // the list's brace
	for {
		key, err := decoder.Token()
		if key == "items" {
			break
		}
		if err != nil || decoder.Decode(&skipped) != nil {
			return 0
		}
	}
	_, _ = decoder.Token() // their bracket
	for decoder.Decode(&skipped) == nil {
		count++
	}
	return count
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
