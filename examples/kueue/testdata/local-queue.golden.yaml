apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: training
  namespace: shop
spec:
  clusterQueue: research
status:
  flavorsUsage:
  - name: gpu
    resources:
    - name: cpu
      total: "8"
