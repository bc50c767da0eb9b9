# yaml-language-server: $schema=../../api/v1alpha1/migration.schema.json
#
# RisingWave operator 0.5.8 to 0.6.0, which drops the connector component within v1alpha1.
apiVersion: crdshift.dev/v1alpha1
kind: Migration
metadata:
  name: drop-connector
spec:
  group: risingwave.risingwavelabs.com
  kind: RisingWave
  from: v1alpha1
  to: v1alpha1
  steps:
  - remove: spec.components.connector
  - remove: spec.enableEmbeddedConnector
  - remove: status.componentReplicas.connector
