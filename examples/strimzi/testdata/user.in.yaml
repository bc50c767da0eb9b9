apiVersion: kafka.strimzi.io/v1alpha1
kind: KafkaUser
metadata:
  name: cart
  namespace: shop
spec:
  authorization:
    type: simple
    acls:
    - resource: {type: topic, name: orders}
      operation: Write
