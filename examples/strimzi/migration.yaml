# yaml-language-server: $schema=../../api/v1alpha1/migration.schema.json
#
# Strimzi's ten kinds, to v1. KafkaBridge emits a ConfigMap, so this file is for `convert` and
# `migrate`, and `serve` refuses it. The first Migration holds the blocks that the others share.
apiVersion: crdshift.dev/v1alpha1
kind: Migration
metadata:
  name: kafka
spec:
  group: kafka.strimzi.io
  kind: Kafka
  from: v1beta2
  to: v1
  blocks:
    needs-spec:
    - require: {rule: has(self.spec), message: v1 needs a spec}
    # At a client's authentication. v1 keeps these fields and drops OAuth's.
    client-authentication:
    - require:
        rule: self.type != "oauth" && self.all(field, field in ["type", "certificateAndKey", "username", "passwordSecret", "sasl", "config"])
        message: v1 has no OAuth settings; use authentication of type custom
    # At the spec of a Kafka client.
    client:
    - when: self.tracing.type == "jaeger"
      remove: tracing
    # At the spec of Connect or MirrorMaker 2.
    workers:
    - use: client
    - require:
        rule: "!has(self.externalConfiguration)"
        message: v1 has no externalConfiguration; use the template's env, volumes and volumeMounts
    - default: {path: replicas, value: 3}
    - remove: template.deployment
    # At whatever holds the workers' config.
    worker-topics:
    - move: {from: 'config["group.id"]', to: groupId, onConflict: keep}
    - move: {from: 'config["config.storage.topic"]', to: configStorageTopic, onConflict: keep}
    - move: {from: 'config["status.storage.topic"]', to: statusStorageTopic, onConflict: keep}
    - move: {from: 'config["offset.storage.topic"]', to: offsetStorageTopic, onConflict: keep}
    - require:
        rule: '["groupId", "configStorageTopic", "statusStorageTopic", "offsetStorageTopic"].all(f, !(f in self) || type(self[f]) == string)'
        message: the group ID and the topic names have to be strings
    connector:
    - when: self.pause && !has(self.state)
      set: {state: '"paused"'}
    - remove: pause
    operator:
    - when: has(self.reconciliationIntervalSeconds)
      default: {path: reconciliationIntervalMs, cel: self.reconciliationIntervalSeconds * 1000}
    - remove: reconciliationIntervalSeconds
    - remove: zookeeperSessionTimeoutSeconds
  steps:
  - use: needs-spec
  - at: spec.kafka
    steps:
    - at: listeners[*].authentication
      require:
        rule: self.type != "oauth" && self.all(field, field in ["type", "sasl", "listenerConfig"])
        message: v1 has no OAuth settings or secrets on a listener; use type custom, and mount Secrets through the template
    - at: authorization
      require:
        rule: self.type in ["simple", "custom"] && self.all(field, field in ["type", "authorizerClass", "superUsers", "supportsAdminApi"])
        message: v1 has no Keycloak or OPA settings; use authorization of type custom
    - require:
        rule: "!has(self.resources)"
        message: move spec.kafka.resources to the KafkaNodePools
    - remove: replicas
    - remove: storage
    - remove: template.statefulset
  - at: spec.entityOperator
    steps:
    - {at: topicOperator, use: operator}
    - {at: userOperator, use: operator}
    - remove: topicOperator.topicMetadataMaxAttempts
    - remove: tlsSidecar
    - remove: template.tlsSidecarContainer
  - at: spec.cruiseControl
    steps:
    - remove: tlsSidecar
    - remove: template.tlsSidecarContainer
    - remove: brokerCapacity.disk
    - remove: brokerCapacity.cpuUtilization
  - remove: spec.kafkaExporter.template.service
  - remove: spec.zookeeper
  - remove: spec.jmxTrans
  - remove: status.listeners[*].type
  - remove: status.registeredNodeIds
  - remove: status.kafkaMetadataState
---
apiVersion: crdshift.dev/v1alpha1
kind: Migration
metadata:
  name: connect
spec:
  group: kafka.strimzi.io
  kind: KafkaConnect
  from: v1beta2
  to: v1
  steps:
  - use: needs-spec
  - at: spec
    only: forward
    steps:
    - use: workers
    - {at: authentication, use: client-authentication}
    - use: worker-topics
    - default: {path: groupId, value: connect-cluster}
    - default: {path: configStorageTopic, value: connect-cluster-configs}
    - default: {path: statusStorageTopic, value: connect-cluster-status}
    - default: {path: offsetStorageTopic, value: connect-cluster-offsets}
    - move: {from: build.output.additionalKanikoOptions, to: build.output.additionalBuildOptions, onConflict: keep}
---
apiVersion: crdshift.dev/v1alpha1
kind: Migration
metadata:
  name: mirror-maker-2
spec:
  group: kafka.strimzi.io
  kind: KafkaMirrorMaker2
  from: v1beta2
  to: v1
  steps:
  - use: needs-spec
  - at: spec
    only: forward
    steps:
    - use: workers
    - require: {rule: has(self.mirrors), message: v1 needs spec.mirrors}
    # The clusters, listed once and named by alias, move to where they are used.
    - require:
        rule: has(self.target) || self.?clusters.orValue([]).exists(c, c.alias == self.?connectCluster.orValue(null))
        message: spec.connectCluster has to name one of spec.clusters
    - default:
        path: target
        cel: self.clusters.filter(c, c.alias == self.connectCluster)[0]
    - at: target
      steps:
      - {at: authentication, use: client-authentication}
      - use: worker-topics
      - default: {path: groupId, value: mirrormaker2-cluster}
      - default: {path: configStorageTopic, value: mirrormaker2-cluster-configs}
      - default: {path: statusStorageTopic, value: mirrormaker2-cluster-status}
      - default: {path: offsetStorageTopic, value: mirrormaker2-cluster-offsets}
    - at: mirrors[*]
      steps:
      - require:
          rule: "!has(self.targetCluster) || self.targetCluster == object.spec.target.alias"
          message: every mirror's targetCluster has to be the cluster that Connect runs on
      - require:
          rule: has(self.source) || object.spec.?clusters.orValue([]).exists(c, c.alias == self.?sourceCluster.orValue(null))
          message: a mirror's sourceCluster has to name one of spec.clusters
      - default:
          path: source
          cel: object.spec.clusters.filter(c, c.alias == self.sourceCluster)[0]
      - {at: source.authentication, use: client-authentication}
      - {at: sourceConnector, use: connector}
      - {at: checkpointConnector, use: connector}
      - move: {from: topicsBlacklistPattern, to: topicsExcludePattern, onConflict: keep}
      - move: {from: groupsBlacklistPattern, to: groupsExcludePattern, onConflict: keep}
      - remove: sourceCluster
      - remove: targetCluster
      - remove: heartbeatConnector
    - remove: clusters
    - remove: connectCluster
---
apiVersion: crdshift.dev/v1alpha1
kind: Migration
metadata:
  name: bridge
spec:
  group: kafka.strimzi.io
  kind: KafkaBridge
  from: v1beta2
  to: v1
  steps:
  - use: needs-spec
  - at: spec
    steps:
    - use: client
    - {at: authentication, use: client-authentication}
    - default: {path: replicas, value: 1}
    - when: self.enableMetrics && !has(self.metricsConfig)
      steps:
      - set:
          metricsConfig: |
            cel.bind(name, object.metadata.name + "-bridge-jmx-exporter-configuration", {
              "type": "jmxPrometheusExporter",
              "valueFrom": {"configMapKeyRef": {"name": name, "key": name + ".yaml"}}
            })
      # One catch-all rule. Replace it with the rules that your dashboards expect.
      - at: metricsConfig.valueFrom.configMapKeyRef
        emit: |
          {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": self.name},
            "data": {self.key: "lowercaseOutputName: true\nrules:\n- pattern: kafka.*\n"}
          }
    - remove: enableMetrics
---
apiVersion: crdshift.dev/v1alpha1
kind: Migration
metadata:
  name: connector
spec:
  group: kafka.strimzi.io
  kind: KafkaConnector
  from: v1beta2
  to: v1
  steps:
  - use: needs-spec
  - {at: spec, use: connector}
---
apiVersion: crdshift.dev/v1alpha1
kind: Migration
metadata:
  name: node-pool
spec:
  group: kafka.strimzi.io
  kind: KafkaNodePool
  from: v1beta2
  to: v1
  steps:
  - use: needs-spec
  - remove: spec.storage.overrides
  - remove: spec.storage.volumes[*].overrides
---
apiVersion: crdshift.dev/v1alpha1
kind: Migration
metadata:
  name: user-v1beta1
spec:
  group: kafka.strimzi.io
  kind: KafkaUser
  from: v1alpha1
  to: v1beta1
  steps: []
---
apiVersion: crdshift.dev/v1alpha1
kind: Migration
metadata:
  name: user-v1beta2
spec:
  group: kafka.strimzi.io
  kind: KafkaUser
  from: v1beta1
  to: v1beta2
  steps: []
---
apiVersion: crdshift.dev/v1alpha1
kind: Migration
metadata:
  name: user
spec:
  group: kafka.strimzi.io
  kind: KafkaUser
  from: v1beta2
  to: v1
  steps:
  - use: needs-spec
  - at: spec.authorization.acls[*]
    only: forward
    steps:
    - wrap: operation
    - move: {from: operation, to: operations, onConflict: keep}
    - require: {rule: has(self.operations), message: an ACL rule needs operations}
---
apiVersion: crdshift.dev/v1alpha1
kind: Migration
metadata:
  name: topic-v1beta1
spec:
  group: kafka.strimzi.io
  kind: KafkaTopic
  from: v1alpha1
  to: v1beta1
  steps: []
---
apiVersion: crdshift.dev/v1alpha1
kind: Migration
metadata:
  name: topic-v1beta2
spec:
  group: kafka.strimzi.io
  kind: KafkaTopic
  from: v1beta1
  to: v1beta2
  steps: []
---
apiVersion: crdshift.dev/v1alpha1
kind: Migration
metadata:
  name: topic
spec:
  group: kafka.strimzi.io
  kind: KafkaTopic
  from: v1beta2
  to: v1
  steps:
  - use: needs-spec
---
apiVersion: crdshift.dev/v1alpha1
kind: Migration
metadata:
  name: rebalance
spec:
  group: kafka.strimzi.io
  kind: KafkaRebalance
  from: v1beta2
  to: v1
  steps:
  - use: needs-spec
---
apiVersion: crdshift.dev/v1alpha1
kind: Migration
metadata:
  name: pod-set
spec:
  group: core.strimzi.io
  kind: StrimziPodSet
  from: v1beta2
  to: v1
  steps:
  - use: needs-spec
