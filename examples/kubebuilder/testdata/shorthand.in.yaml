apiVersion: batch.tutorial.kubebuilder.io/v1
kind: CronJob
metadata:
  name: report
  namespace: shop
spec:
  schedule: "@daily"
  jobTemplate: {}
