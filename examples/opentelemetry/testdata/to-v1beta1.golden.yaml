apiVersion: opentelemetry.io/v1beta1
kind: OpenTelemetryCollector
metadata:
  name: gateway
  namespace: shop
spec:
  managementState: managed
  autoscaler:
    maxReplicas: 8
    minReplicas: 2
  targetAllocator:
    prometheusCR:
      podMonitorSelector:
        matchLabels:
          team: shop
  config:
    receivers:
      otlp:
        protocols:
          http: {}
    exporters:
      file:
        path: /data/logs.json
      debug: {}
    service:
      pipelines:
        logs:
          receivers:
          - otlp
          processors: []
          exporters:
          - file
          - debug
