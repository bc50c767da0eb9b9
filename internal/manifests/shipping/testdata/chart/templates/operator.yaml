apiVersion: v1
kind: ServiceAccount
metadata: {name: operator, namespace: {{ .Release.Namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: operator, namespace: {{ .Release.Namespace }}}
rules:
- {apiGroups: [{{ .Release.Namespace }}.example.com], resources: [caches, caches/status], verbs: [get, list, update]}
- {apiGroups: [""], resources: [configmaps], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: operator, namespace: {{ .Release.Namespace }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: operator}
subjects: [{kind: ServiceAccount, name: operator, namespace: {{ .Release.Namespace }}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: operator, namespace: {{ .Release.Namespace }}}
spec:
  {{- if hasKey .Values "replicas" }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  selector: {matchLabels: {app: operator}}
  template:
    metadata: {labels: {app: operator}}
    spec:
      serviceAccountName: operator
      terminationGracePeriodSeconds: 1
      containers:
      - name: operator
        image: node.invalid/operator:{{ .Chart.Version }}
        args: [--namespace={{ .Release.Namespace }}, --version={{ .Values.version }}, --field={{ .Values.field }}]
        env: [{name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}]
        readinessProbe: {httpGet: {port: 8081}, periodSeconds: 2}
{{- if .Values.failsLast }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: smoke-test
  annotations: {helm.sh/hook: post-upgrade}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers: [{name: test, image: "node.invalid/pause:1", command: [sh, -c, exit 1]}]
{{- end }}
