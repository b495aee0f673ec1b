# The profile goes to whichever one production cluster the set selects.
apiVersion: lib.projectsveltos.io/v1beta1
kind: ClusterSet
metadata:
  name: active
spec:
  clusterSelector:
    matchLabels: {env: prod}
  maxReplicas: 1
---
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: web
spec:
  setRefs: [active]
  helmCharts:
    - repositoryURL: https://charts.example.com
      repositoryName: demo
      chartName: demo/web
      chartVersion: 1.0.0
      releaseName: web
      releaseNamespace: apps
