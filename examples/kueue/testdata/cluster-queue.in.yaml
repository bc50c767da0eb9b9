apiVersion: kueue.x-k8s.io/v1beta1
kind: ClusterQueue
metadata:
  name: research
spec:
  cohort: science
  admissionChecks: [provisioning, budget]
  flavorFungibility: {whenCanBorrow: Borrow, whenCanPreempt: Preempt}
