# Two charts for every lab cluster, in the v1alpha1 API with its string selector.
apiVersion: config.projectsveltos.io/v1alpha1
kind: ClusterProfile
metadata:
  name: baseline
spec:
  clusterSelector: stage=lab
  helmCharts:
    - repositoryURL: https://charts.jetstack.io
      repositoryName: jetstack
      chartName: jetstack/cert-manager
      chartVersion: v1.20.0
      releaseName: cert-manager
      releaseNamespace: cert-manager
    - repositoryURL: https://charts.example.com
      repositoryName: demo
      chartName: demo/dashboard
      chartVersion: 4.1.0
      releaseName: dashboard
      releaseNamespace: apps
