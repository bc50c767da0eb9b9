apiVersion: dataprotection.kubeblocks.io/v1alpha1
kind: BackupPolicy
metadata:
  name: empty-backup-policy
  namespace: shop
spec:
  retention: {ttl: 7d}
