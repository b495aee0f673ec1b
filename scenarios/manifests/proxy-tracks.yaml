# Two versions of one Deployment as raw objects, chosen by the `track` label. Only the stable one
# has a ConfigMap beside it.
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: proxy-stable
spec:
  clusterSelector:
    matchLabels: {track: stable}
  policyRefs:
    - {kind: ConfigMap, namespace: default, name: proxy-stable}
---
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: proxy-next
spec:
  clusterSelector:
    matchLabels: {track: next}
  policyRefs:
    - {kind: ConfigMap, namespace: default, name: proxy-next}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: proxy-stable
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
    metadata: {name: proxy-legacy, namespace: apps}
    data: {mode: compatible}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: proxy-next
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
            - {name: proxy, image: "registry.example.com/proxy:2.0"}
