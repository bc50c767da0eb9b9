apiVersion: cert-manager.io/v1beta1
kind: Certificate
metadata:
  name: signer
  namespace: shop
spec:
  secretName: signer-tls
  issuerRef:
    name: internal
  privateKey:
    rotationPolicy: Always
  uriSANs:
  - spiffe://example.com/signer
