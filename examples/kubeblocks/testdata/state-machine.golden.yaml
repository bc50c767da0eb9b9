apiVersion: workloads.kubeblocks.io/v1alpha1
kind: ReplicatedStateMachine
metadata:
  name: orders-mongodb
  namespace: shop
spec:
  replicas: 3
  memberUpdateStrategy: Serial
  roles:
  - name: primary
    accessMode: ReadWrite
    isLeader: true
  roleProbe:
    periodSeconds: 5
    customHandler:
    - command:
      - probe-role
  service:
    spec:
      ports:
      - port: 27017
        protocol: TCP
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: orders
    spec:
      containers:
      - name: mongodb
        image: registry.example.com/mongo:6
  selector:
    matchLabels:
      app.kubernetes.io/instance: orders
  serviceName: orders-mongodb-headless
status:
  replicas: 3
  initReplicas: 3
