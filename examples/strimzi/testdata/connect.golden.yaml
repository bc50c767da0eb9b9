apiVersion: kafka.strimzi.io/v1
kind: KafkaConnect
metadata:
  name: sinks
  namespace: shop
spec:
  bootstrapServers: events-kafka-bootstrap:9092
  config:
    offset.flush.interval.ms: 5000
  replicas: 3
  groupId: sinks
  offsetStorageTopic: sinks-offsets
  configStorageTopic: connect-cluster-configs
  statusStorageTopic: connect-cluster-status
