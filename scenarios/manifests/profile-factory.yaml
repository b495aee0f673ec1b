# For each production cluster, a profile of its own is deployed to the management cluster.
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: factory
spec:
  clusterSelector:
    matchLabels: {env: prod}
  policyRefs: [{kind: ConfigMap, namespace: default, name: web-profile, deploymentType: Local}]
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: web-profile
  namespace: default
  annotations: {projectsveltos.io/template: ok}
data:
  profile.yaml: |
    apiVersion: config.projectsveltos.io/v1beta1
    kind: ClusterProfile
    metadata:
      name: web-{{ .Cluster.metadata.name }}
    spec:
      clusterRefs:
        - apiVersion: lib.projectsveltos.io/v1beta1
          kind: SveltosCluster
          namespace: {{ .Cluster.metadata.namespace }}
          name: {{ .Cluster.metadata.name }}
      helmCharts:
        - repositoryURL: https://charts.example.com
          repositoryName: demo
          chartName: demo/web
          chartVersion: 1.0.0
          releaseName: web
          releaseNamespace: apps
