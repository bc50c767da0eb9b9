apiVersion: batch.tutorial.kubebuilder.io/v2
kind: CronJob
metadata:
  name: report
  namespace: shop
spec:
  schedule: {minute: "0", dayOfMonth: "1"}
  jobTemplate: {}
