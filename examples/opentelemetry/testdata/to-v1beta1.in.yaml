apiVersion: opentelemetry.io/v1alpha1
kind: OpenTelemetryCollector
metadata:
  name: gateway
  namespace: shop
spec:
  managementState: managed
  minReplicas: 2
  maxReplicas: 4
  autoscaler: {maxReplicas: 8}
  targetAllocator:
    prometheusCR:
      podMonitorSelector: {team: shop}
  config: |
    receivers:
      otlp:
        protocols:
          http:
    exporters:
      file: {path: /data/logs.json}
      debug:
    service:
      pipelines:
        logs: {receivers: [otlp], processors: [], exporters: [file, debug]}
