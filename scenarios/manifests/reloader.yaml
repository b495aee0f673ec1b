apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: proxy
spec:
  clusterSelector:
    matchLabels: {env: prod}
  reloader: true
  policyRefs:
    - {kind: ConfigMap, namespace: default, name: proxy-settings}
    - {kind: ConfigMap, namespace: default, name: proxy-workload}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: proxy-settings, namespace: default}
data:
  settings.yaml: "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: apps}, data: {level: info}}"
---
apiVersion: v1
kind: ConfigMap
metadata: {name: proxy-workload, namespace: default}
data:
  deployment.yaml: |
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
          containers: [{name: proxy, image: "registry.example.com/proxy:1.0"}]
          volumes: [{name: settings, configMap: {name: settings}}]
