# Manual edits are undone, except to the number of replicas.
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: proxy
spec:
  clusterSelector:
    matchLabels: {env: prod}
  syncMode: ContinuousWithDriftDetection
  policyRefs:
    - {kind: ConfigMap, namespace: default, name: proxy}
  driftExclusions:
    - paths: [/spec/replicas]
      target: {kind: Deployment, name: proxy}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: proxy
  namespace: default
data:
  content.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: proxy, namespace: apps}
    spec:
      replicas: 2
      selector:
        matchLabels: {app: proxy}
      template:
        metadata:
          labels: {app: proxy}
        spec:
          containers:
            - {name: proxy, image: "registry.example.com/proxy:1.0"}
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: proxy-settings, namespace: apps}
    data: {mode: strict}
