apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: web
  namespace: shop
spec:
  secretName: web-tls
  issuerRef:
    name: internal
  uris:
  - spiffe://example.com/web
  emailAddresses:
  - web@example.com
  subject:
    organizations:
    - Example Shop
  privateKey:
    size: 384
    algorithm: ECDSA
    encoding: PKCS8
