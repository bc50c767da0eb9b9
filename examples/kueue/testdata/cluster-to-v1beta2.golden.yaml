apiVersion: kueue.x-k8s.io/v1beta2
kind: MultiKueueCluster
metadata:
  name: north
spec:
  clusterSource:
    kubeConfig:
      locationType: Secret
      location: north-kubeconfig
