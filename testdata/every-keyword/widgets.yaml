apiVersion: v1
kind: Namespace
metadata: {name: widgets}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            x-kubernetes-validations:
            - {rule: "!has(self.max) || self.replicas <= self.max", message: too many}
            properties:
              replicas: {type: integer, default: 1}
              max: {type: integer, format: int64}
              mode: {type: string, enum: [fast, slow]}
              note: {type: string, nullable: true}
              since: {type: string, format: date-time}
              size: {x-kubernetes-int-or-string: true}
              ports:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [port]
                items:
                  type: object
                  required: [port]
                  properties:
                    port: {type: integer, minimum: 1}
                    name: {type: string}
              limits:
                type: object
                additionalProperties: {type: integer}
              config:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  known:
                    type: object
                    properties:
                      a: {type: string}
              rows:
                type: array
                x-kubernetes-preserve-unknown-fields: true
                items: {type: object}
              template:
                type: object
                x-kubernetes-embedded-resource: true
                properties:
                  data: {type: string}
          status:
            type: object
            properties:
              replicas: {type: integer}
