# The web profile needs the certs profile, whose own selector matches no cluster.
apiVersion: config.projectsveltos.io/v1alpha1
kind: ClusterProfile
metadata:
  name: certs
spec:
  clusterSelector: stage=lab
  helmCharts:
    - repositoryURL: https://charts.jetstack.io
      repositoryName: jetstack
      chartName: jetstack/cert-manager
      chartVersion: v1.21.1
      releaseName: cert-manager
      releaseNamespace: cert-manager
      options: {wait: true}
---
apiVersion: config.projectsveltos.io/v1alpha1
kind: ClusterProfile
metadata:
  name: web
spec:
  clusterSelector: env=prod
  dependsOn: [certs]
  helmCharts:
    - repositoryURL: https://charts.example.com
      repositoryName: demo
      chartName: demo/web
      chartVersion: 1.0.0
      releaseName: web
      releaseNamespace: apps
