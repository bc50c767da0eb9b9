apiVersion: risingwave.risingwavelabs.com/v1alpha1
kind: RisingWave
metadata:
  name: streams
  namespace: shop
spec:
  image: registry.example.com/risingwave:v1.5.0
  metaStore:
    memory: true
  stateStore:
    memory: true
  components:
    compute:
      nodeGroups:
      - name: ""
        replicas: 2
status:
  componentReplicas:
    compactor:
      running: 0
      target: 0
    compute:
      running: 2
      target: 2
    frontend:
      running: 0
      target: 0
    meta:
      running: 0
      target: 0
    standalone:
      running: 0
      target: 0
