apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widgets.example.com
spec:
  group: example.com
  names: {kind: Widget, plural: widgets}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              replicas: {type: integer}
---
apiVersion: crdshift.dev/v1alpha1
kind: Migration
metadata:
  name: rename-size
spec:
  group: example.com
  kind: Widget
  from: v1
  to: v1
  steps:
  - move: {from: spec.size, to: spec.replicas}
