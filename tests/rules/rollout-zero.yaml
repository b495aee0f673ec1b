description: A limit of 0 or 0% is no limit.
sveltos: '1.14'
fleet: [{name: edge, labels: {env: prod}, count: 3}]
charts:
- name: demo/app
  workloads: [{kind: Deployment, replicas: 2}]
  versions: [1.0.0, 1.1.0, 2.0.0, 3.0.0, 8.0.0, 9.0.0]
  failsToApply: [9.0.0]
  neverReady: [8.0.0]
steps:
- apply:
    manifest: |
      apiVersion: config.projectsveltos.io/v1beta1
      kind: ClusterProfile
      metadata: {name: web}
      spec:
        clusterSelector: {matchLabels: {env: prod}}
        helmCharts:
        - {repositoryURL: 'https://charts.example.test', repositoryName: demo, chartName: demo/app, chartVersion: 9.0.0,
          releaseName: alpha, releaseNamespace: apps}
        maxUpdate: 0
      ---
      apiVersion: config.projectsveltos.io/v1beta1
      kind: ClusterProfile
      metadata: {name: api}
      spec:
        clusterSelector: {matchLabels: {env: prod}}
        helmCharts:
        - {repositoryURL: 'https://charts.example.test', repositoryName: demo, chartName: demo/app, chartVersion: 9.0.0,
          releaseName: beta, releaseNamespace: apps}
        maxUpdate: 0%
- settle
- expect:
  - summary: {profile: web, status: Failed}
  - summary: {profile: api, status: Failed}
