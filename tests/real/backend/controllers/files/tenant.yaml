apiVersion: lib.projectsveltos.io/v1beta1
kind: RoleRequest
metadata: {name: team}
spec:
  clusterSelector: {matchLabels: {env: prod}}
  serviceAccountNamespace: team
  serviceAccountName: admin
  roleRefs: [{kind: ConfigMap, namespace: default, name: roles}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: roles}
data:
  role.yaml: |
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: writer, namespace: team}
    rules: [{apiGroups: [""], resources: [configmaps, namespaces], verbs: ["*"]}]
---
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: tenant
  labels: {projectsveltos.io/serviceaccount-namespace: team, projectsveltos.io/serviceaccount-name: admin}
spec:
  clusterSelector: {matchLabels: {env: prod}}
  policyRefs: [{kind: ConfigMap, namespace: default, name: allowed}]
---
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: intruder
  labels: {projectsveltos.io/serviceaccount-namespace: team, projectsveltos.io/serviceaccount-name: admin}
spec:
  clusterSelector: {matchLabels: {env: prod}}
  policyRefs: [{kind: ConfigMap, namespace: default, name: foothold}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: allowed}
data: {content: "{apiVersion: v1, kind: ConfigMap, metadata: {name: allowed, namespace: team}}"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: foothold}
data: {content: "{apiVersion: v1, kind: ConfigMap, metadata: {name: foothold, namespace: kube-system}}"}
