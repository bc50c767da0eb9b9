apiVersion: kafka.strimzi.io/v1beta2
kind: Kafka
metadata:
  name: events
  namespace: shop
spec:
  kafka:
    listeners:
    - {name: sso, port: 9094, type: internal, tls: true, authentication: {type: oauth}}
