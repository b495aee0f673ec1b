# A profile that creates a ServiceAccount in the management cluster, and an extra role that grants
# nothing yet.
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: backup
spec:
  clusterSelector:
    matchLabels: {env: prod}
  policyRefs:
    - {kind: ConfigMap, namespace: default, name: backup-account, deploymentType: Local}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: backup-account
  namespace: default
data:
  content.yaml: |
    apiVersion: v1
    kind: ServiceAccount
    metadata: {name: backup, namespace: default}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: addon-controller-role-extra
rules: []
