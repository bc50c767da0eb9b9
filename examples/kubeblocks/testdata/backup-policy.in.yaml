apiVersion: dataprotection.kubeblocks.io/v1alpha1
kind: BackupPolicy
metadata:
  name: orders-mongodb-backup-policy
  namespace: shop
  annotations:
    dataprotection.kubeblocks.io/path-prefix: /orders/mongodb
spec:
  retention: {ttl: 14d}
  schedule:
    datafile: {cronExpression: 0 2 * * *, enable: true}
    snapshot: {cronExpression: 0 4 * * 0, enable: false}
  datafile:
    backupRepoName: main
    backupsHistoryLimit: 7
    target:
      labelsSelector:
        matchLabels: {app.kubernetes.io/instance: orders}
      secret: {name: orders-credentials, usernameKey: user, passwordKey: pass}
  snapshot:
    target:
      labelsSelector:
        matchLabels: {app.kubernetes.io/instance: orders}
status:
  phase: Failed
  failureReason: the repository is full
