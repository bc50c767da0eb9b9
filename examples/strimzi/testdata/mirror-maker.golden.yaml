apiVersion: kafka.strimzi.io/v1
kind: KafkaMirrorMaker2
metadata:
  name: replica
  namespace: shop
spec:
  mirrors:
  - sourceConnector:
      state: paused
    topicsExcludePattern: scratch-.*
    source:
      alias: north
      bootstrapServers: north.example.com:9092
  replicas: 3
  target:
    alias: south
    bootstrapServers: south.example.com:9092
    groupId: mirrormaker2-cluster
    configStorageTopic: mirrormaker2-cluster-configs
    statusStorageTopic: mirrormaker2-cluster-status
    offsetStorageTopic: mirrormaker2-cluster-offsets
