package manifests

import (
	"errors"
	"fmt"
	"net/url"
	"path"

	corev1 "k8s.io/api/core/v1"
	certutil "k8s.io/client-go/util/cert"

	"github.com/crdshift/crdshift/internal/doctor/hazard"
)

// namesWebhook is true if the Job is given a webhook that outlasts it.
func (o JobOptions) namesWebhook() bool { return o.WebhookService != "" || o.WebhookURL != "" }

func (o JobOptions) checkConversion() error {
	switch {
	case o.WebhookService != "" && o.WebhookURL != "", o.namesWebhook() && o.WithoutWebhook, o.HostWebhook && (o.namesWebhook() || o.WithoutWebhook):
		return errors.New("choose one of --host-webhook, --webhook-service, --webhook-url and --without-webhook")
	case o.WebhookCA != nil && !o.namesWebhook():
		return errors.New("--webhook-ca goes with --webhook-service or --webhook-url: the Job's own webhook makes its certificate")
	case o.AcceptOldWrites && (!o.namesWebhook() || o.Migrations == nil):
		return errors.New("--accept-old-writes needs -m, and --webhook-service or --webhook-url: crdshift manifests webhook --accept-old-writes prints that webhook")
	case o.WebhookURL == "":
		return nil
	}
	// The message leaves the URL out, as it may hold a password.
	u, err := url.Parse(o.WebhookURL)
	if err != nil || u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return errors.New("--webhook-url: write https://HOST[:PORT]/PATH, with no user, query or fragment")
	}
	return nil
}

func (b *Bundle) hostWebhook(c *corev1.Container) {
	service := b.service()
	// A pod that is told to stop is no longer ready, and needs the webhook to roll back.
	service.Spec.PublishNotReadyAddresses = true
	b.add(service)
	address := b.listen(c)
	c.Args = append(c.Args, "--host-webhook="+address, "--webhook-service="+service.Name)
}

// noteWebhookNamespaces is for a CRD under a chart's crds/. The hook gives a templated one the release's namespace.
func (b *Bundle) noteWebhookNamespaces(o JobOptions) {
	if b.Namespace != releaseNamespace || o.namesWebhook() {
		return
	}
	for _, c := range o.CRDs {
		if webhook := hazard.ConversionWebhook(c); webhook != nil && webhook.Service != nil {
			b.Notes = append(b.Notes, fmt.Sprintf("if %s is under crds/, its webhook has to be in the namespace %s, wherever the release is; under templates/ it follows the release",
				c.Name, webhook.Service.Namespace))
		}
	}
}

// mountCA takes only the certificates: the same file may hold a key.
func (b *Bundle) mountCA(pod *corev1.PodSpec, pem []byte) error {
	certificates, err := certutil.ParseCertsPEM(pem)
	if err != nil {
		return fmt.Errorf("--webhook-ca: %w", err)
	}
	if pem, err = certutil.EncodeCertificates(certificates...); err != nil {
		return fmt.Errorf("--webhook-ca: %w", err)
	}
	const key = "ca.crt"
	configMap := &corev1.ConfigMap{ObjectMeta: b.meta(b.Namespace, b.Name+"-ca"), Data: map[string]string{key: string(pem)}}
	b.add(configMap)
	source := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: configMap.Name}}
	dir := addVolume(pod, "ca", corev1.VolumeSource{ConfigMap: source})
	pod.Containers[0].Args = append(pod.Containers[0].Args, "--webhook-ca="+path.Join(dir, key))
	return nil
}
