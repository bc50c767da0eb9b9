apiVersion: apps/v1
kind: Deployment
metadata:
  name: cache-operator
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      app.kubernetes.io/name: cache-operator
  template:
    metadata:
      labels:
        app.kubernetes.io/name: cache-operator
    spec:
      serviceAccountName: cache-operator
      containers:
      - name: operator
        image: {{ printf "%s:%s" .Values.image .Chart.Version | quote }}
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop: [ALL]
          runAsNonRoot: true
          seccompProfile:
            type: RuntimeDefault
