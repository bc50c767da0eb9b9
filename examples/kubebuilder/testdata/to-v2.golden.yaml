apiVersion: batch.tutorial.kubebuilder.io/v2
kind: CronJob
metadata:
  name: report
  namespace: shop
spec:
  schedule:
    dayOfWeek: 1-5
    hour: "6"
    minute: "30"
  jobTemplate: {}
