# Inline values, overridden by a plain ConfigMap and then by a templated one.
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: web
spec:
  clusterSelector:
    matchLabels: {env: prod}
  maxUpdate: 1
  helmCharts:
    - repositoryURL: https://charts.example.com
      repositoryName: demo
      chartName: demo/web
      chartVersion: 1.0.0
      releaseName: web
      releaseNamespace: apps
      values: |
        log: {level: info, format: json}
      valuesFrom:
        - {kind: ConfigMap, namespace: default, name: web-shared}
        - {kind: ConfigMap, namespace: default, name: web-per-cluster}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: web-shared
  namespace: default
data:
  values.yaml: |
    log: {level: warn}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: web-per-cluster
  namespace: default
  annotations: {projectsveltos.io/template: "true"}
data:
  values.yaml: |
    host: {{ .Cluster.metadata.name }}.example.com
