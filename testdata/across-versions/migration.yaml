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
  - move: {from: spec.size, to: spec.scale.replicas}
  - cast: {path: spec.timeout, from: duration, to: seconds}
  - remove: spec.legacy
  - remove: spec.owner
  - remove: spec.ports[*].note
  - add: spec.zone
  - remove: status.message
