apiVersion: lib.projectsveltos.io/v1beta1
kind: RoleRequest
metadata: {name: team}
spec:
  clusterSelector: {matchLabels: {env: prod}}
  serviceAccountNamespace: team
  serviceAccountName: admin
  roleRefs: [{kind: ConfigMap, namespace: default, name: team-roles}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: team-roles, namespace: default}
data:
  roles.yaml: |
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: owner, namespace: apps}
    rules: [{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}]
---
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: web
  labels:
    projectsveltos.io/serviceaccount-namespace: team
    projectsveltos.io/serviceaccount-name: admin
spec:
  clusterSelector: {matchLabels: {env: prod}}
  helmCharts:
    - repositoryURL: https://charts.example.com
      repositoryName: demo
      chartName: demo/web
      chartVersion: 1.0.0
      releaseName: web
      releaseNamespace: apps
---
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: intruder
  labels:
    projectsveltos.io/serviceaccount-namespace: team
    projectsveltos.io/serviceaccount-name: admin
spec:
  clusterSelector: {matchLabels: {env: prod}}
  policyRefs: [{kind: ConfigMap, namespace: default, name: foothold}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: foothold, namespace: default}
data:
  foothold.yaml: |
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: foothold, namespace: kube-system}
