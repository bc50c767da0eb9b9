apiVersion: kafka.strimzi.io/v1
kind: KafkaBridge
metadata:
  name: http
  namespace: shop
spec:
  bootstrapServers: events-kafka-bootstrap:9092
  replicas: 1
  metricsConfig:
    type: jmxPrometheusExporter
    valueFrom:
      configMapKeyRef:
        key: http-bridge-jmx-exporter-configuration.yaml
        name: http-bridge-jmx-exporter-configuration
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: http-bridge-jmx-exporter-configuration
  namespace: shop
data:
  http-bridge-jmx-exporter-configuration.yaml: |
    lowercaseOutputName: true
    rules:
    - pattern: kafka.*
