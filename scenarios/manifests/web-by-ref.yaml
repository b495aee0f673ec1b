# No selector: the profile names its one cluster.
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: web
spec:
  clusterRefs:
    - {apiVersion: cluster.x-k8s.io/v1beta1, kind: Cluster, namespace: fleet, name: north}
  helmCharts:
    - repositoryURL: https://charts.example.com
      repositoryName: demo
      chartName: demo/web
      chartVersion: 1.0.0
      releaseName: web
      releaseNamespace: apps
