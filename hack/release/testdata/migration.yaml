apiVersion: crdshift.dev/v1alpha1
kind: Migration
metadata: {name: resize}
spec:
  group: example.com
  kind: Widget
  from: v1
  to: v1
  steps:
  - move: {from: spec.size, to: spec.replicas}
