# The two labels make Sveltos act as the tenant's ServiceAccount. The Role is not bound to it yet.
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: team-quota
  labels:
    projectsveltos.io/serviceaccount-name: admin
    projectsveltos.io/serviceaccount-namespace: team
spec:
  clusterSelector:
    matchLabels: {env: prod}
  policyRefs:
    - {kind: ConfigMap, namespace: default, name: team-quota, deploymentType: Local}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: team-quota
  namespace: default
data:
  content.yaml: |
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: quota, namespace: team}
    data: {clusters: "5"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: configure, namespace: team}
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: ["*"]}
