apiVersion: crdshift.dev/v1alpha1
kind: Migration
metadata:
  name: widget-v2
spec:
  group: example.com
  kind: Widget
  from: v1
  to: v2
  steps:
  - remove: spec.legacy
  - at: spec
    call: upper-case-tier
