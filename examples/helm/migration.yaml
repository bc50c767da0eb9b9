apiVersion: crdshift.dev/v1alpha1
kind: Migration
metadata:
  name: cache-2.0.0
spec:
  group: example.com
  kind: Cache
  from: v1
  to: v1
  steps:
  - move:
      from: spec.size
      to: spec.replicas
  - remove: status.proxies
