apiVersion: kafka.strimzi.io/v1beta2
kind: KafkaConnect
metadata:
  name: sinks
  namespace: shop
spec:
  bootstrapServers: events-kafka-bootstrap:9092
  tracing: {type: jaeger}
  config:
    group.id: sinks
    offset.storage.topic: sinks-offsets
    offset.flush.interval.ms: 5000
