apiVersion: kafka.strimzi.io/v1beta2
kind: KafkaMirrorMaker2
metadata:
  name: replica
  namespace: shop
spec:
  connectCluster: south
  clusters:
  - {alias: north, bootstrapServers: "north.example.com:9092"}
  - {alias: south, bootstrapServers: "south.example.com:9092"}
  mirrors:
  - sourceCluster: north
    targetCluster: south
    sourceConnector: {pause: true}
    topicsBlacklistPattern: scratch-.*
