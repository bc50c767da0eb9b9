apiVersion: v1
kind: ServiceAccount
metadata:
  name: cache-operator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: cache-operator
rules:
- apiGroups: [example.com]
  resources: [caches, caches/status]
  verbs: [get, list, watch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: cache-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: cache-operator}
subjects:
- {kind: ServiceAccount, name: cache-operator}
