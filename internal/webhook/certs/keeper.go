package certs

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	apiextensionsclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	admissionclient "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"github.com/crdshift/crdshift/internal/kube"
)

const (
	// FieldManager owns the Secret's data and the injected caBundle.
	FieldManager = "crdshift-webhook"
	// MinLifetime leaves room for both steps of a renewal.
	MinLifetime = 10 * time.Second

	syncTimeout = 30 * time.Second
)

// Options say whose certificate a Keeper keeps.
type Options struct {
	// Service is how CRDs refer to the webhook. The Secret is in its namespace.
	Service types.NamespacedName
	// Address, if set, is a host:port by which CRDs refer to it in a URL.
	Address string
	// Kinds are what the webhook converts.
	Kinds []schema.GroupKind
	// CRDs are the names of their CRDs. Without them the Keeper has to list all CRDs.
	CRDs []string
	// Configurations are field selectors for the MutatingWebhookConfigurations that may call it.
	Configurations []string
	// Lifetime is how long a certificate is valid. It is renewed halfway.
	Lifetime time.Duration
	Log      logr.Logger
}

// Keeper is one replica's part in keeping the certificate.
type Keeper struct {
	Options
	hosts          []string
	secrets        corev1client.SecretInterface
	crds           apiextensionsclient.CustomResourceDefinitionInterface
	metadata       metadata.ResourceInterface
	configurations admissionclient.MutatingWebhookConfigurationInterface
	now            func() time.Time

	serving atomic.Pointer[Pair]
	// trusted is the next pair, which this replica has seen in every CRD since trustedAt.
	trusted   *Pair
	trustedAt time.Time
	// injections are by the CRD's UID.
	injections map[types.UID]*injection
}

// NewKeeper returns a Keeper. It has no certificate until Sync has passed.
func NewKeeper(config *rest.Config, o Options) (*Keeper, error) {
	client, err := kube.NewTyped(config)
	if err != nil {
		return nil, err
	}
	hosts := []string{o.Service.Name + "." + o.Service.Namespace + ".svc"}
	if host, _, err := net.SplitHostPort(o.Address); err == nil {
		hosts = append(hosts, host)
	}
	return &Keeper{
		Options:  o,
		hosts:    hosts,
		secrets:  client.CoreV1().Secrets(o.Service.Namespace),
		crds:     client.CRDs,
		metadata: client.Metadata.Resource(crdResource),
		now:      time.Now,

		configurations: client.AdmissionregistrationV1().MutatingWebhookConfigurations(),
		injections:     map[types.UID]*injection{},
	}, nil
}

// GetCertificate is for tls.Config.
func (k *Keeper) GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	if p := k.serving.Load(); p != nil {
		return p.serving, nil
	}
	return nil, errors.New("there is no certificate yet")
}

// margin is the time that API servers get to see a new CA.
func (k *Keeper) margin() time.Duration { return min(k.Lifetime/8, 5*time.Minute) }

// Start syncs at intervals, and whenever one of the CRDs changes, until ctx
// ends. While the cluster cannot be reached, the last certificate stays in use.
func (k *Keeper) Start(ctx context.Context) error {
	// client-go would log a request that the shutdown cuts short as an error.
	ctx = logr.NewContext(ctx, logr.Discard())
	changed := make(chan struct{}, 1)
	var watches sync.WaitGroup
	defer watches.Wait()
	for _, selector := range Selectors(k.Kinds, k.CRDs) {
		watches.Go(func() { k.watch(ctx, selector, changed) })
	}
	for _, selector := range k.Configurations {
		watches.Go(func() { k.watchAdmission(ctx, selector, changed) })
	}
	interval := k.margin() / 5
	for pause := interval; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		case <-time.After(pause):
		}
		pause = interval
		if err := k.Sync(ctx); err != nil && ctx.Err() == nil {
			k.Log.Error(err, "Cannot keep the certificate up to date")
			pause = min(interval, 5*time.Second)
		}
	}
}

// Sync takes the step that is due, if any, injects the CAs, and takes up the
// Secret's certificate. It must not run beside Start or itself.
func (k *Keeper) Sync(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	lostRace := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	return retry.OnError(retry.DefaultBackoff, lostRace, func() error { return k.sync(ctx) })
}

func (k *Keeper) sync(ctx context.Context) error {
	secret, found, err := k.read(ctx)
	if err != nil {
		return err
	}
	wanted, err := k.advance(found)
	if err != nil {
		return err
	}
	if wanted != found {
		if err := k.write(ctx, secret, wanted); err != nil {
			return err
		}
	}
	crdLacked, crdErr := k.inject(ctx, wanted.pairs())
	configurationLacked, configurationErr := k.injectAdmission(ctx, wanted.pairs())
	if err := cmp.Or(crdErr, configurationErr); err != nil {
		k.trusted = nil
		return err
	}
	if crdLacked || configurationLacked || !same(k.trusted, wanted.next) {
		k.trusted, k.trustedAt = wanted.next, k.now()
	}
	if old := k.serving.Swap(wanted.current); !same(old, wanted.current) {
		k.Log.Info("Serving a new certificate", "notAfter", wanted.current.serving.Leaf.NotAfter)
	}
	return nil
}

// advance returns what the Secret should hold now.
func (k *Keeper) advance(s state) (_ state, err error) {
	now := k.now()
	if !s.next.usable(k.hosts, now) {
		s.next = nil
	}
	renew := false
	switch own := k.serving.Load(); {
	case s.current.usable(k.hosts, now):
		if s.next != nil && same(k.trusted, s.next) && now.Sub(k.trustedAt) >= k.margin() {
			s = state{current: s.next}
		}
		renew = s.current.due(now)
	case s.current == nil && own.usable(k.hosts, now):
		// The Secret was emptied or deleted. That asks for a renewal, not an outage.
		s.current, renew = own, true
	case s.next != nil:
		s = state{current: s.next}
	default:
		s.current, err = Issue(k.hosts, now, k.Lifetime)
	}
	if renew && s.next == nil {
		s.next, err = Issue(k.hosts, now, k.Lifetime)
	}
	return s, err
}

func same(a, b *Pair) bool { return a != nil && b != nil && a.ca.Equal(b.ca) }
