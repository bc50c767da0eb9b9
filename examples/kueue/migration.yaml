# yaml-language-server: $schema=../../api/v1alpha1/migration.schema.json
#
# Kueue from v1beta1 to v1beta2. A kind whose fields stay as they are still needs a Migration, with no steps.
apiVersion: crdshift.dev/v1alpha1
kind: Migration
metadata:
  name: cluster-queue
spec:
  group: kueue.x-k8s.io
  kind: ClusterQueue
  from: v1beta1
  to: v1beta2
  steps:
  - at: spec
    steps:
    - move: {from: cohort, to: cohortName}
    - when: has(self.admissionChecks)
      steps:
      - require:
          rule: "!has(self.admissionChecksStrategy)"
          message: use either admissionChecks or admissionChecksStrategy
      - move: {from: admissionChecks, to: admissionChecksStrategy.admissionChecks}
      - at: admissionChecksStrategy.admissionChecks[*]
        move: {from: ., to: name}
    - when: self.admissionChecksStrategy.?admissionChecks.orValue([]).size() == 0
      remove: admissionChecksStrategy
    # v1beta1 knows MayStopSearch as well, so nothing needs mapping back.
    - at: flavorFungibility
      only: forward
      steps:
      - map:
          path: whenCanBorrow
          values: {Borrow: MayStopSearch}
      - map:
          path: whenCanPreempt
          values: {Preempt: MayStopSearch}
  # What v1beta2 checks and v1beta1 did not.
  - at: spec.admissionChecksStrategy.admissionChecks
    require:
      rule: |
        self.size() <= 64 && self.map(c, c.name).distinct().size() == self.size() &&
        self.all(c, c.name != "" && cel.bind(on, c.?onFlavors.orValue([]), on.size() <= 64 && on.distinct() == on))
      message: at most 64 admission checks, with distinct names, each on at most 64 distinct flavors
  - at: spec.admissionScope.admissionMode
    require:
      rule: self in ["UsageBasedAdmissionFairSharing", "NoAdmissionFairSharing"]
      message: unknown admissionMode
  - remove: status.fairSharing.admissionFairSharingStatus
  - remove: status.pendingWorkloadsStatus
---
apiVersion: crdshift.dev/v1alpha1
kind: Migration
metadata:
  name: local-queue
spec:
  group: kueue.x-k8s.io
  kind: LocalQueue
  from: v1beta1
  to: v1beta2
  steps:
  - move: {from: status.flavorUsage, to: status.flavorsUsage}
  - remove: status.flavors
---
apiVersion: crdshift.dev/v1alpha1
kind: Migration
metadata:
  name: multikueue-cluster
spec:
  group: kueue.x-k8s.io
  kind: MultiKueueCluster
  from: v1beta1
  to: v1beta2
  steps:
  - at: spec
    steps:
    # v1beta1 requires kubeConfig even beside a profile, where it is a placeholder.
    - when: has(self.clusterProfileRef)
      remove: kubeConfig
    - only: backward
      default:
        path: kubeConfig
        value: {location: "", locationType: Secret}
    - at: kubeConfig.location
      require:
        rule: self.size() >= 1 && self.size() <= 256
        message: needs 1 to 256 characters
    - move: {from: kubeConfig, to: clusterSource.kubeConfig}
    - move: {from: clusterProfileRef, to: clusterSource.clusterProfileRef}
---
apiVersion: crdshift.dev/v1alpha1
kind: Migration
metadata:
  name: resource-flavor
spec:
  group: kueue.x-k8s.io
  kind: ResourceFlavor
  from: v1beta1
  to: v1beta2
  steps: []
---
apiVersion: crdshift.dev/v1alpha1
kind: Migration
metadata:
  name: admission-check
spec:
  group: kueue.x-k8s.io
  kind: AdmissionCheck
  from: v1beta1
  to: v1beta2
  steps: []
---
apiVersion: crdshift.dev/v1alpha1
kind: Migration
metadata:
  name: multikueue-config
spec:
  group: kueue.x-k8s.io
  kind: MultiKueueConfig
  from: v1beta1
  to: v1beta2
  steps: []
