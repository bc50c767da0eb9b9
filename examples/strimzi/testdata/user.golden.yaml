apiVersion: kafka.strimzi.io/v1
kind: KafkaUser
metadata:
  name: cart
  namespace: shop
spec:
  authorization:
    type: simple
    acls:
    - resource:
        type: topic
        name: orders
      operations:
      - Write
