apiVersion: lib.projectsveltos.io/v1beta1
kind: Set
metadata: {name: active, namespace: team}
spec:
  clusterSelector: {matchLabels: {env: prod}}
  maxReplicas: 1
---
apiVersion: config.projectsveltos.io/v1beta1
kind: Profile
metadata: {name: web, namespace: team}
spec:
  setRefs: [active]
  helmCharts:
    - repositoryURL: https://charts.example.com
      repositoryName: demo
      chartName: demo/web
      chartVersion: 1.0.0
      releaseName: web
      releaseNamespace: apps
