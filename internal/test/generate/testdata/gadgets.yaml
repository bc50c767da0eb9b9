apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Gadget, plural: gadgets}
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
            required: [mode, id, since, weight, ratio, code, ports, source, tags, limits, window]
            properties:
              mode: {type: string, enum: [fast, slow, idle]}
              id: {type: string, pattern: '^[A-F]{3}-\d+(x|yz)?$', minLength: 8, maxLength: 12}
              since: {type: string, format: date-time}
              weight: {type: integer, minimum: 100, maximum: 130, exclusiveMinimum: true, multipleOf: 10}
              ratio: {type: number, minimum: 0.1, maximum: 0.2}
              code: {type: string, minLength: 20}
              size: {x-kubernetes-int-or-string: true, pattern: '^\d+Gi$'}
              count: {type: integer, format: int64}
              ports:
                type: array
                minItems: 2
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [port, protocol]
                items:
                  type: object
                  required: [port]
                  properties:
                    port: {type: integer, format: int32, minimum: 1, maximum: 3}
                    protocol: {type: string, default: TCP}
              tags:
                type: array
                minItems: 2
                x-kubernetes-list-type: set
                items: {type: string}
              limits:
                type: object
                minProperties: 3
                additionalProperties: {type: integer}
              source:
                type: object
                oneOf: [{required: [url]}, {required: [path]}]
                properties:
                  url: {type: string, format: uri}
                  path: {type: string}
              window:
                type: object
                x-kubernetes-validations:
                - rule: "!has(self.from) || !has(self.to) || self.from < self.to"
                properties:
                  from: {type: integer}
                  to: {type: integer}
              template: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
              route:
                type: object
                properties:
                  level: {type: string, enum: [high]}
                  routes:
                    type: array
                    items: {x-kubernetes-preserve-unknown-fields: true}
