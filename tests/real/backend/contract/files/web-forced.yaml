apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata: {name: web}
spec:
  clusterSelector: {matchLabels: {env: prod}}
  helmCharts:
    - repositoryURL: https://charts.example.test
      repositoryName: demo
      chartName: demo/web
      chartVersion: 2.0.0
      releaseName: web
      releaseNamespace: apps
      options: {upgradeOptions: {force: true}}
