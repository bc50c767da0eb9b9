apiVersion: kueue.x-k8s.io/v1beta2
kind: MultiKueueCluster
metadata:
  name: south
spec:
  clusterSource:
    clusterProfileRef: {name: south}
