apiVersion: cert-manager.io/v1alpha2
kind: Certificate
metadata:
  name: web
  namespace: shop
spec:
  secretName: web-tls
  issuerRef: {name: internal}
  organization: [Example Shop]
  keyAlgorithm: ecdsa
  keyEncoding: pkcs8
  keySize: 384
  uriSANs: [spiffe://example.com/web]
  emailSANs: [web@example.com]
