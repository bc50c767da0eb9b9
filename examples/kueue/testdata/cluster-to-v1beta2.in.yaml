apiVersion: kueue.x-k8s.io/v1beta1
kind: MultiKueueCluster
metadata:
  name: north
spec:
  kubeConfig: {locationType: Secret, location: north-kubeconfig}
