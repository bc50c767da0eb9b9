# yaml-language-server: $schema=../../api/v1alpha1/migration.schema.json
#
# KubeBlocks 0.6.4 to 0.7.0: three kinds change, each within v1alpha1.
apiVersion: crdshift.dev/v1alpha1
kind: Migration
metadata:
  name: backup-methods
spec:
  group: dataprotection.kubeblocks.io
  kind: BackupPolicy
  from: v1alpha1
  to: v1alpha1
  steps:
  # Only the new shape has backupMethods, so a second run skips this block.
  - when: "!has(self.spec.backupMethods)"
    steps:
    - require:
        rule: has(self.spec.datafile) || has(self.spec.snapshot)
        message: a policy needs spec.datafile or spec.snapshot to become a backup method; add one, or delete the policy
    - when: >-
        has(self.spec.datafile) && has(self.spec.schedule.datafile) ||
        has(self.spec.snapshot) && has(self.spec.schedule.snapshot)
      emit: |
        {
          "apiVersion": "dataprotection.kubeblocks.io/v1alpha1",
          "kind": "BackupSchedule",
          "metadata": {"name": self.metadata.name.replace("backup-policy", "backup-schedule")},
          "spec": {
            "backupPolicyName": self.metadata.name,
            ?"startingDeadlineMinutes": self.spec.schedule.?startingDeadlineMinutes,
            "schedules": ["datafile", "snapshot"]
              .filter(method, method in self.spec && method in self.spec.schedule)
              .map(method, {
                "backupMethod": method == "snapshot" ? "volume-snapshot" : method,
                "cronExpression": self.spec.schedule[method].cronExpression,
                "enabled": self.spec.schedule[method].enable,
                ?"retentionPeriod": self.spec.?retention.ttl
              })
          }
        }
    - set:
        spec.backupMethods: |
          (has(self.spec.datafile) ? [{"name": "datafile"}] : []) +
          (has(self.spec.snapshot) ? [{"name": "volume-snapshot", "snapshotVolumes": true}] : [])
    - copy:
        from: metadata.annotations["dataprotection.kubeblocks.io/path-prefix"]
        to: spec.pathPrefix
  - at: spec
    steps:
    - move: {from: datafile.backupRepoName, to: backupRepoName}
    # There is one target now. Where the methods disagree, datafile's wins.
    - move: {from: datafile.target, to: target}
    - move: {from: snapshot.target, to: target, onConflict: keep}
    - move: {from: target.labelsSelector, to: target.podSelector}
    - move: {from: target.secret, to: target.connectionCredential}
    - move: {from: target.connectionCredential.name, to: target.connectionCredential.secretName}
    # What is left has no place in 0.7.0's policy.
    - remove: datafile
    - remove: snapshot
    - remove: logfile
    - remove: schedule
    - remove: retention
  - at: status
    steps:
    - map:
        path: phase
        values: {Failed: Unavailable}
    - move: {from: failureReason, to: message}
    - remove: lastScheduleTime
    - remove: lastSuccessfulTime
---
apiVersion: crdshift.dev/v1alpha1
kind: Migration
metadata:
  name: state-machine-as-stateful-set
spec:
  group: workloads.kubeblocks.io
  kind: ReplicatedStateMachine
  from: v1alpha1
  to: v1alpha1
  accept:
  - {code: UnknownFieldsPruned, path: spec.service, reason: the operator reads only the fields of a ServiceSpec}
  steps:
  - at: spec
    steps:
    - move: {from: roleObservation, to: roleProbe}
    - move: {from: roleProbe.observationActions, to: roleProbe.customHandler}
    - when: type(self.updateStrategy) == string
      move: {from: updateStrategy, to: memberUpdateStrategy}
    # Only the new shape has serviceName.
    - when: "!has(self.serviceName)"
      steps:
      - require:
          rule: self.template.?metadata.labels.orValue({}).size() > 0
          message: spec.template.metadata.labels is empty, so no selector can be made; label the pods
      - move: {from: service, to: service.spec}
      - copy: {from: template.metadata.labels, to: selector.matchLabels}
      - set:
          serviceName: object.metadata.name + "-headless"
    - remove: volumeClaimTemplates[*].status.resizeStatus
  # The new operator waits for this many members, and never fills the field in itself.
  - when: has(self.status) && self.status.?initReplicas.orValue(0) == 0 && has(self.spec.replicas)
    set:
      status.initReplicas: self.spec.replicas
---
# The default of spec.backup.retentionPeriod changes from 1d to 7d, which needs no step: stored
# objects keep their value, and `convert --old-crd --crd` writes 1d into manifests that relied on it.
apiVersion: crdshift.dev/v1alpha1
kind: Migration
metadata:
  name: retention-default
spec:
  group: apps.kubeblocks.io
  kind: Cluster
  from: v1alpha1
  to: v1alpha1
  steps: []
