apiVersion: crdshift.dev/v1alpha1
kind: Migration
metadata:
  name: reshaping
spec:
  group: example.com
  kind: Widget
  from: v1
  to: v1
  steps:
  - move: {from: spec.size, to: spec.replicas}  # the scale subresource moves with it
  - move: {from: spec.tier, to: spec.class}     # its default changes
  - move: {from: spec.hint, to: status.hint}    # one write takes it, and another brings it
  - at: spec.allow[*]                           # in an atomic list
    move: {from: ip, to: cidr}
  - at: spec.ports[*]                           # in a keyed list
    move: {from: port, to: number}
  - remove: spec.legacy
  - move: {from: status.ready, to: status.available}
  - remove: status.connectors
