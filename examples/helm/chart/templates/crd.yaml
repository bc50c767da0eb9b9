apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: caches.example.com
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: example.com
  scope: Namespaced
  names:
    kind: Cache
    plural: caches
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            required: [replicas]
            properties:
              replicas:
                type: integer
          status:
            type: object
            required: [ready]
            properties:
              ready:
                type: integer
