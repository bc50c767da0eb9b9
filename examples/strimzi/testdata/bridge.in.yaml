apiVersion: kafka.strimzi.io/v1beta2
kind: KafkaBridge
metadata:
  name: http
  namespace: shop
spec:
  bootstrapServers: events-kafka-bootstrap:9092
  enableMetrics: true
