apiVersion: opentelemetry.io/v1beta1
kind: OpenTelemetryCollector
metadata:
  name: gateway
  namespace: shop
spec:
  managementState: managed
  targetAllocator:
    prometheusCR:
      serviceMonitorSelector:
        matchLabels: {team: shop}
  config:
    receivers: {jaeger: {}}
    exporters: {debug: {}}
    service:
      pipelines:
        traces: {receivers: [jaeger], processors: [], exporters: [debug]}
