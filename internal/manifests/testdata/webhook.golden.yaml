---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/component: conversion
    app.kubernetes.io/instance: conversion-example-com
    app.kubernetes.io/name: crdshift
  name: conversion-example-com
  namespace: default
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: conversion
    app.kubernetes.io/instance: conversion-example-com
    app.kubernetes.io/name: crdshift
  name: conversion-example-com
rules:
- apiGroups:
  - apiextensions.k8s.io
  resourceNames:
  - widgets.example.com
  resources:
  - customresourcedefinitions
  verbs:
  - get
  - watch
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/component: conversion
    app.kubernetes.io/instance: conversion-example-com
    app.kubernetes.io/name: crdshift
  name: conversion-example-com
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: conversion-example-com
subjects:
- kind: ServiceAccount
  name: conversion-example-com
  namespace: default
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/component: conversion
    app.kubernetes.io/instance: conversion-example-com
    app.kubernetes.io/name: crdshift
  name: conversion-example-com
  namespace: default
rules:
- apiGroups:
  - ""
  resourceNames:
  - conversion-example-com-tls
  resources:
  - secrets
  verbs:
  - get
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/component: conversion
    app.kubernetes.io/instance: conversion-example-com
    app.kubernetes.io/name: crdshift
  name: conversion-example-com
  namespace: default
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: conversion-example-com
subjects:
- kind: ServiceAccount
  name: conversion-example-com
  namespace: default
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/component: conversion
    app.kubernetes.io/instance: conversion-example-com
    app.kubernetes.io/name: crdshift
  name: conversion-example-com-tls
  namespace: default
---
apiVersion: v1
binaryData:
  1-migration.yaml.gz: omitted
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/component: conversion
    app.kubernetes.io/instance: conversion-example-com
    app.kubernetes.io/name: crdshift
  name: conversion-example-com-migrations-1
  namespace: default
---
apiVersion: v1
binaryData:
  1-widgets.example.com.json.gz: omitted
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/component: conversion
    app.kubernetes.io/instance: conversion-example-com
    app.kubernetes.io/name: crdshift
  name: conversion-example-com-crds-1
  namespace: default
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/component: conversion
    app.kubernetes.io/instance: conversion-example-com
    app.kubernetes.io/name: crdshift
  name: conversion-example-com
  namespace: default
spec:
  ports:
  - name: https
    port: 443
    targetPort: https
  - name: metrics
    port: 8080
    targetPort: metrics
  selector:
    app.kubernetes.io/component: conversion
    app.kubernetes.io/instance: conversion-example-com
    app.kubernetes.io/name: crdshift
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/component: conversion
    app.kubernetes.io/instance: conversion-example-com
    app.kubernetes.io/name: crdshift
  name: conversion-example-com
  namespace: default
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/component: conversion
      app.kubernetes.io/instance: conversion-example-com
      app.kubernetes.io/name: crdshift
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  template:
    metadata:
      annotations:
        crdshift.dev/files: omitted
      labels:
        app.kubernetes.io/component: conversion
        app.kubernetes.io/instance: conversion-example-com
        app.kubernetes.io/name: crdshift
    spec:
      containers:
      - args:
        - serve
        - --namespace
        - default
        - --listen=[$(POD_IP)]:9443
        - --metrics-listen=[$(POD_IP)]:8080
        - --shutdown-delay=10s
        - --service=conversion-example-com
        - -m
        - /etc/crdshift/migrations
        - --crd
        - /etc/crdshift/crds
        env:
        - name: POD_IP
          valueFrom:
            fieldRef:
              fieldPath: status.podIP
        image: registry.example.com/crdshift:1
        livenessProbe:
          failureThreshold: 6
          httpGet:
            path: /healthz
            port: https
            scheme: HTTPS
          periodSeconds: 10
          timeoutSeconds: 5
        name: crdshift
        ports:
        - containerPort: 9443
          name: https
        - containerPort: 8080
          name: metrics
        readinessProbe:
          failureThreshold: 5
          httpGet:
            path: /readyz
            port: https
            scheme: HTTPS
          periodSeconds: 2
          timeoutSeconds: 5
        resources:
          requests:
            cpu: 100m
            memory: 256Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /etc/crdshift/migrations
          name: migrations
          readOnly: true
        - mountPath: /etc/crdshift/crds
          name: crds
          readOnly: true
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: conversion-example-com
      terminationGracePeriodSeconds: 75
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/component: conversion
            app.kubernetes.io/instance: conversion-example-com
            app.kubernetes.io/name: crdshift
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      volumes:
      - name: migrations
        projected:
          sources:
          - configMap:
              name: conversion-example-com-migrations-1
      - name: crds
        projected:
          sources:
          - configMap:
              name: conversion-example-com-crds-1
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  labels:
    app.kubernetes.io/component: conversion
    app.kubernetes.io/instance: conversion-example-com
    app.kubernetes.io/name: crdshift
  name: conversion-example-com
  namespace: default
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/component: conversion
      app.kubernetes.io/instance: conversion-example-com
      app.kubernetes.io/name: crdshift
