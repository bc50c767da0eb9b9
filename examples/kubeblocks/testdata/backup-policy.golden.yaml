apiVersion: dataprotection.kubeblocks.io/v1alpha1
kind: BackupPolicy
metadata:
  name: orders-mongodb-backup-policy
  namespace: shop
  annotations:
    dataprotection.kubeblocks.io/path-prefix: /orders/mongodb
spec:
  backupMethods:
  - name: datafile
  - name: volume-snapshot
    snapshotVolumes: true
  pathPrefix: /orders/mongodb
  backupRepoName: main
  target:
    podSelector:
      matchLabels:
        app.kubernetes.io/instance: orders
    connectionCredential:
      secretName: orders-credentials
      usernameKey: user
      passwordKey: pass
status:
  phase: Unavailable
  message: the repository is full
---
apiVersion: dataprotection.kubeblocks.io/v1alpha1
kind: BackupSchedule
metadata:
  name: orders-mongodb-backup-schedule
  namespace: shop
spec:
  backupPolicyName: orders-mongodb-backup-policy
  schedules:
  - backupMethod: datafile
    cronExpression: 0 2 * * *
    enabled: true
    retentionPeriod: 14d
  - backupMethod: volume-snapshot
    cronExpression: 0 4 * * 0
    enabled: false
    retentionPeriod: 14d
