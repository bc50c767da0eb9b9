apiVersion: kafka.strimzi.io/v1
kind: Kafka
metadata:
  name: events
  namespace: shop
spec:
  kafka:
    listeners:
    - name: plain
      port: 9092
      type: internal
      tls: false
  entityOperator:
    topicOperator:
      reconciliationIntervalMs: 45000
