# yaml-language-server: $schema=../../api/v1alpha1/migration.schema.json
#
# cert-manager's Certificate and Issuer through their four versions.
apiVersion: crdshift.dev/v1alpha1
kind: Migration
metadata:
  name: certificate-v1alpha3
spec:
  group: cert-manager.io
  kind: Certificate
  from: v1alpha2
  to: v1alpha3
  steps:
  - move: {from: spec.organization, to: spec.subject.organizations}
---
apiVersion: crdshift.dev/v1alpha1
kind: Migration
metadata:
  name: certificate-v1beta1
spec:
  group: cert-manager.io
  kind: Certificate
  from: v1alpha3
  to: v1beta1
  steps:
  - require: {rule: has(self.spec), message: v1beta1 needs a spec}
  - at: spec
    steps:
    - move: {from: keySize, to: privateKey.size}
    - move: {from: keyAlgorithm, to: privateKey.algorithm}
    - move: {from: keyEncoding, to: privateKey.encoding}
    - map:
        path: privateKey.algorithm
        values: {rsa: RSA, ecdsa: ECDSA}
    - map:
        path: privateKey.encoding
        values: {pkcs1: PKCS1, pkcs8: PKCS8}
---
apiVersion: crdshift.dev/v1alpha1
kind: Migration
metadata:
  name: certificate-v1
spec:
  group: cert-manager.io
  kind: Certificate
  from: v1beta1
  to: v1
  steps:
  - move: {from: spec.uriSANs, to: spec.uris}
  - move: {from: spec.emailSANs, to: spec.emailAddresses}
  # Older versions cannot say Ed25519. Through the webhook, the stash brings it back.
  - only: backward
    when: self.spec.privateKey.algorithm == "Ed25519"
    remove: spec.privateKey.algorithm
---
apiVersion: crdshift.dev/v1alpha1
kind: Migration
metadata:
  name: issuer-v1alpha3
spec:
  group: cert-manager.io
  kind: Issuer
  from: v1alpha2
  to: v1alpha3
  steps: []
---
apiVersion: crdshift.dev/v1alpha1
kind: Migration
metadata:
  name: issuer-v1beta1
spec:
  group: cert-manager.io
  kind: Issuer
  from: v1alpha3
  to: v1beta1
  steps:
  - require: {rule: has(self.spec), message: v1beta1 needs a spec}
  - at: spec.acme.solvers[*].dns01
    steps:
    - move: {from: acmedns, to: acmeDNS}
    - move: {from: azuredns, to: azureDNS}
    - move: {from: clouddns, to: cloudDNS}
---
apiVersion: crdshift.dev/v1alpha1
kind: Migration
metadata:
  name: issuer-v1
spec:
  group: cert-manager.io
  kind: Issuer
  from: v1beta1
  to: v1
  steps: []
