# The next version, one cluster at a time. With `wait`, a cluster is done when its pods are ready.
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
      chartVersion: 2.0.0
      releaseName: web
      releaseNamespace: apps
      options: {wait: true}
