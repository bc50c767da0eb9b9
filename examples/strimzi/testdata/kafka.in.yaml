apiVersion: kafka.strimzi.io/v1beta2
kind: Kafka
metadata:
  name: events
  namespace: shop
spec:
  kafka:
    replicas: 3
    storage: {type: ephemeral}
    listeners: [{name: plain, port: 9092, type: internal, tls: false}]
  zookeeper:
    replicas: 3
    storage: {type: ephemeral}
  entityOperator:
    topicOperator: {reconciliationIntervalSeconds: 45}
