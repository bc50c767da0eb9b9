package certs

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	formatKey  = "format"
	format     = "crdshift.dev/v1"
	caKey      = "ca.crt"
	nextPrefix = "next."
)

// SecretName is the Secret that holds the certificate of a Service.
func SecretName(service string) string { return service + "-tls" }

// state is the content of the Secret. A pair that is missing or damaged is nil.
type state struct{ current, next *Pair }

func (s state) pairs() []*Pair {
	if s.next == nil {
		return []*Pair{s.current}
	}
	return []*Pair{s.current, s.next}
}

// read returns the Secret, which has no resource version if it does not exist.
func (k *Keeper) read(ctx context.Context) (*corev1.Secret, state, error) {
	name := SecretName(k.Service.Name)
	secret, err := k.secrets.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}}, state{}, nil
	}
	if err != nil {
		return nil, state{}, fmt.Errorf("reading Secret %s/%s: %w", k.Service.Namespace, name, err)
	}
	if len(secret.Data) > 0 && string(secret.Data[formatKey]) != format {
		return nil, state{}, fmt.Errorf("the Secret %s/%s was not written by this version of crdshift, which will not overwrite it: mount it and pass --cert-dir, or delete it", k.Service.Namespace, name)
	}
	pair := func(prefix string) *Pair {
		p, _ := parsePair(secret.Data[prefix+corev1.TLSCertKey], secret.Data[prefix+corev1.TLSPrivateKeyKey], secret.Data[prefix+caKey])
		return p
	}
	return secret, state{current: pair(""), next: pair(nextPrefix)}, nil
}

func (k *Keeper) write(ctx context.Context, secret *corev1.Secret, s state) (err error) {
	secret.Data = map[string][]byte{formatKey: []byte(format)}
	for prefix, p := range map[string]*Pair{"": s.current, nextPrefix: s.next} {
		if p != nil {
			secret.Data[prefix+corev1.TLSCertKey] = p.Cert
			secret.Data[prefix+corev1.TLSPrivateKeyKey] = p.Key
			secret.Data[prefix+caKey] = p.CA
		}
	}
	if secret.ResourceVersion == "" {
		_, err = k.secrets.Create(ctx, secret, metav1.CreateOptions{FieldManager: FieldManager})
	} else {
		_, err = k.secrets.Update(ctx, secret, metav1.UpdateOptions{FieldManager: FieldManager})
	}
	if err != nil {
		return fmt.Errorf("writing Secret %s/%s: %w", k.Service.Namespace, secret.Name, err)
	}
	return nil
}
