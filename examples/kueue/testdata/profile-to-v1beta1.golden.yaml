apiVersion: kueue.x-k8s.io/v1beta1
kind: MultiKueueCluster
metadata:
  name: south
spec:
  clusterProfileRef:
    name: south
  kubeConfig:
    location: ""
    locationType: Secret
