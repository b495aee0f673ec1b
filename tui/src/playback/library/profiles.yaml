apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata: {name: app}
spec:
  clusterSelector: {matchLabels: {app: '1.10'}}
  dependsOn: [base]
  helmCharts:
    - {repositoryURL: 'https://x.example', repositoryName: demo, chartName: demo/app, chartVersion: 1.0.0,
       releaseName: app, releaseNamespace: apps}
---
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata: {name: base}
spec:
  clusterSelector: {matchLabels: {app: '1.10'}}
  maxUpdate: 1
  helmCharts:
    - {repositoryURL: 'https://x.example', repositoryName: demo, chartName: demo/app, chartVersion: 1.0.0,
       releaseName: base, releaseNamespace: apps, options: {wait: true, atomic: true, timeout: 20s}}
