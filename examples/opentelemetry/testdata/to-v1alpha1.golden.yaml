apiVersion: opentelemetry.io/v1alpha1
kind: OpenTelemetryCollector
metadata:
  name: gateway
  namespace: shop
spec:
  managementState: managed
  targetAllocator:
    prometheusCR:
      serviceMonitorSelector:
        team: shop
  config: |
    exporters:
      debug: {}
    receivers:
      jaeger: {}
    service:
      pipelines:
        traces:
          exporters:
          - debug
          processors: []
          receivers:
          - jaeger
