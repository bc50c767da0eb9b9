apiVersion: apps/v1
kind: Deployment
metadata:
  name: cache-operator
spec:
  # The hook scales the old operator to zero. Setting replicas is what makes
  # the upgrade start the new one.
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      app.kubernetes.io/name: cache-operator
  template:
    metadata:
      labels:
        app.kubernetes.io/name: cache-operator
    spec:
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
