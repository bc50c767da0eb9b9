apiVersion: kueue.x-k8s.io/v1beta1
kind: LocalQueue
metadata:
  name: training
  namespace: shop
spec:
  clusterQueue: research
status:
  flavorUsage:
  - name: gpu
    resources: [{name: cpu, total: "8"}]
  flavors: [{name: gpu}]
