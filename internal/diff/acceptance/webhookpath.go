package acceptance

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/schema/history"
)

// WebhookPath returns the path or the URL at which a CRD calls its conversion webhook, and the
// Migration that this names. Both are empty for a CRD that has no webhook.
func WebhookPath(c *definition) (address, includes string) {
	switch client := history.Webhook(c); {
	case client == nil:
	case client.Service != nil:
		address = ptr.Deref(client.Service.Path, "")
	default:
		address = ptr.Deref(client.URL, "")
	}
	_, includes, _ = strings.Cut(address, marks.IncludesPath)
	return address, includes
}

// WebhookPathFault says what is wrong with the Migration that a CRD's webhook path names, or returns "". kind may be nil.
func WebhookPathFault(kind *engine.Kind, c *definition) string {
	_, name := WebhookPath(c)
	if name == "" || kind == nil {
		return ""
	}
	named, last := kind.Named(name), kind.Migrations[len(kind.Migrations)-1]
	switch {
	case named == nil:
		return fmt.Sprintf("the path of the conversion webhook names the Migration %q, and there is none, so every conversion would fail: end it with %s%s", name, marks.IncludesPath, last.Name)
	case slices.ContainsFunc(kind.Migrations[named.Age():], (*engine.Migration).Within):
		return fmt.Sprintf("the path of the conversion webhook names the Migration %q, so it would convert for an earlier release: end it with %s%s", name, marks.IncludesPath, last.Name)
	}
	return ""
}
