apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: signer
  namespace: shop
spec:
  secretName: signer-tls
  issuerRef: {name: internal}
  privateKey: {algorithm: Ed25519, rotationPolicy: Always}
  uris: [spiffe://example.com/signer]
