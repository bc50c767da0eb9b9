apiVersion: batch.tutorial.kubebuilder.io/v1
kind: CronJob
metadata:
  name: report
  namespace: shop
spec:
  schedule: 30 6 * * 1-5
  jobTemplate: {}
