# The next version, with little time for its pods to turn ready.
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: web
spec:
  clusterSelector:
    matchLabels: {env: prod}
  helmCharts:
    - repositoryURL: https://charts.example.com
      repositoryName: demo
      chartName: demo/web
      chartVersion: 2.0.0
      releaseName: web
      releaseNamespace: apps
      options: {wait: true, timeout: 30s}
