package webhookconfig

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/objects"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/webhook/expansion"
)

const (
	// Uptake is how long an API server takes to go by a changed configuration, with room to spare.
	Uptake = time.Second
	// answerTime leaves room for the injection of a CA too.
	answerTime = 8 * time.Second
)

// Await returns an error unless the API server comes to reach the webhook that stands, and that has
// the Migrations. It asks by a dry run on an object. With none it can only wait. answer has the webhook's engine.Kind.Params.
func (a *Configuration) Await(ctx context.Context, c *definition, object *jsontree.Node) (answer string, _ error) {
	if object == nil {
		return "", kube.Sleep(ctx, Uptake)
	}
	w := a.live.Webhooks[0]
	address := w.ClientConfig.URL
	if service := w.ClientConfig.Service; service != nil {
		address = service.Path
	}
	_, route, _ := strings.Cut(*address, marks.AdmitPath+"/")
	endpoint := objects.NewEndpoint(a.client, c, w.Rules[0].APIVersions[0])
	subresource := strings.TrimPrefix(w.Rules[0].Resources[0], c.Spec.Names.Plural)
	for deadline := time.Now().Add(answerTime); ; {
		_, err := endpoint.TryAnnotated(ctx, object, expansion.ProbeAnnotation, subresource)
		if err != nil && strings.Contains(err.Error(), expansion.ProbeReply+marks.AdmitPath+"/"+route) {
			return err.Error(), nil
		}
		if time.Now().After(deadline) {
			return "", cmp.Or(err, errors.New("the API server does not call it"))
		}
		if err := kube.Sleep(ctx, 100*time.Millisecond); err != nil {
			return "", err
		}
	}
}
