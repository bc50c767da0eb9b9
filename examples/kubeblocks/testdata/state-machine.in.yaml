apiVersion: workloads.kubeblocks.io/v1alpha1
kind: ReplicatedStateMachine
metadata:
  name: orders-mongodb
  namespace: shop
spec:
  replicas: 3
  updateStrategy: Serial
  roles: [{name: primary, accessMode: ReadWrite, isLeader: true}]
  roleObservation:
    periodSeconds: 5
    observationActions: [{command: [probe-role]}]
  service:
    ports: [{port: 27017, protocol: TCP}]
  template:
    metadata:
      labels: {app.kubernetes.io/instance: orders}
    spec:
      containers: [{name: mongodb, image: registry.example.com/mongo:6}]
status:
  replicas: 3
  initReplicas: 0
