package migrations

import (
	"errors"
	"fmt"
	"net"
	"strconv"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/migrate/host"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// webhookClient returns how the API server is to call the webhook that the options name, or nil.
func (o Options) webhookClient() (*apiextensionsv1.WebhookClientConfig, error) {
	return crd.WebhookClient(o.WebhookService, o.WebhookURL, o.WebhookCA)
}

// hostAddress returns where HostWebhook listens. With no Service and no URL, that is where it is called too.
func (o Options) hostAddress() (*host.Address, error) {
	name, portText, err := net.SplitHostPort(o.HostWebhook)
	port, _ := strconv.ParseUint(portText, 10, 32)
	isCalledThere := o.WebhookService == nil && o.WebhookURL == ""
	switch {
	case err != nil || port < 1 || port > 65535:
		return nil, fmt.Errorf("--host-webhook %q: write HOST:PORT, such as 127.0.0.1:9443", o.HostWebhook)
	case o.WithoutWebhook:
		return nil, errors.New("choose one of --host-webhook and --without-webhook")
	case len(o.WebhookCA) > 0:
		return nil, errors.New("--host-webhook makes a CA of its own: leave out --webhook-ca")
	case isCalledThere && (name == "" || net.ParseIP(name).IsUnspecified()):
		return nil, fmt.Errorf("--host-webhook %s: say how the API server reaches that, with --webhook-service or --webhook-url", o.HostWebhook)
	case isCalledThere:
		o.WebhookURL = "https://" + net.JoinHostPort(name, portText)
	}
	client, err := o.webhookClient()
	if err != nil {
		return nil, err
	}
	return &host.Address{Listen: o.HostWebhook, Client: *client}, nil
}
