# yaml-language-server: $schema=../../api/v1alpha1/migration.schema.json
#
# The OpenTelemetry operator's collector, from v1alpha1 to v1beta1.
apiVersion: crdshift.dev/v1alpha1
kind: Migration
metadata:
  name: collector-v1beta1
spec:
  group: opentelemetry.io
  kind: OpenTelemetryCollector
  from: v1alpha1
  to: v1beta1
  blocks:
    # YAML reads `debug:` as null, which `kubectl apply` takes for a deletion. The collector means {}.
    fill-empty:
    - at: "[*]"
      when: self == null
      set: {.: "{}"}
    selector:
    - move: {from: ., to: matchLabels}
    - add: matchExpressions
  steps:
  - at: spec
    steps:
    - cast: {path: config, from: yaml, to: object}
    - at: config
      only: forward
      steps:
      - {at: receivers, use: fill-empty}
      - {at: "receivers[*].protocols", use: fill-empty}
      - {at: processors, use: fill-empty}
      - {at: exporters, use: fill-empty}
      - {at: connectors, use: fill-empty}
      - {at: extensions, use: fill-empty}
    # A value under autoscaler wins, and v1alpha1 has those fields too.
    - only: forward
      steps:
      - move: {from: minReplicas, to: autoscaler.minReplicas, onConflict: keep}
      - move: {from: maxReplicas, to: autoscaler.maxReplicas, onConflict: keep}
    - move: {from: updateStrategy, to: daemonSetUpdateStrategy}
    - move: {from: observability.metrics.DisablePrometheusAnnotations, to: observability.metrics.disablePrometheusAnnotations}
    - add: configVersions
    - add: ipFamilies
    - add: ipFamilyPolicy
    - add: podDnsConfig
    - add: readinessProbe
  - at: spec.targetAllocator
    steps:
    - require:
        rule: self.?filterStrategy.orValue("") in ["", "relabel-config"]
        message: targetAllocator.filterStrategy is relabel-config or empty
    - move: {from: observability.metrics.DisablePrometheusAnnotations, to: observability.metrics.disablePrometheusAnnotations}
    - {at: prometheusCR.podMonitorSelector, use: selector}
    - {at: prometheusCR.serviceMonitorSelector, use: selector}
  - remove: status.messages
  - remove: status.replicas
