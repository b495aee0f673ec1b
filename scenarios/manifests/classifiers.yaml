apiVersion: lib.projectsveltos.io/v1beta1
kind: Classifier
metadata:
  name: runs-postgresql
spec:
  classifierLabels: [{key: database, value: postgresql}]
  deployedResourceConstraint:
    resourceSelectors:
      - group: apps
        version: v1
        kind: StatefulSet
        labelFilters: [{key: app, operation: Equal, value: postgresql}]
---
apiVersion: lib.projectsveltos.io/v1beta1
kind: Classifier
metadata:
  name: recent-kubernetes
spec:
  classifierLabels: [{key: kubernetes, value: recent}]
  kubernetesVersionConstraints: [{comparison: GreaterThanOrEqualTo, version: "1.30"}]
---
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: backups
spec:
  clusterSelector:
    matchLabels: {database: postgresql, kubernetes: recent}
  helmCharts:
    - repositoryURL: https://charts.example.com
      repositoryName: demo
      chartName: demo/backup
      chartVersion: 1.0.0
      releaseName: backup
      releaseNamespace: data
