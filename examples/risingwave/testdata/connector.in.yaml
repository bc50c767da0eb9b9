apiVersion: risingwave.risingwavelabs.com/v1alpha1
kind: RisingWave
metadata:
  name: streams
  namespace: shop
spec:
  image: registry.example.com/risingwave:v1.5.0
  enableEmbeddedConnector: false
  metaStore: {memory: true}
  stateStore: {memory: true}
  components:
    compute:
      nodeGroups: [{name: "", replicas: 2}]
    connector:
      nodeGroups: [{name: "", replicas: 1}]
status:
  componentReplicas:
    compactor: {running: 0, target: 0}
    compute: {running: 2, target: 2}
    connector: {running: 1, target: 1}
    frontend: {running: 0, target: 0}
    meta: {running: 0, target: 0}
    standalone: {running: 0, target: 0}
