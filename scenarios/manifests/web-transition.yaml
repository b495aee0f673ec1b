# The successor replaces the stable profile, and counts as deployed only once its pods are ready.
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: web-stable
spec:
  clusterSelector:
    matchLabels: {track: stable}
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
  name: web-next
spec:
  clusterSelector:
    matchLabels: {track: next}
  transitionFrom: [web-stable]
  helmCharts:
    - repositoryURL: https://charts.example.com
      repositoryName: demo
      chartName: demo/web
      chartVersion: 2.0.0
      releaseName: web
      releaseNamespace: apps
      options: {wait: true, timeout: 1m}
