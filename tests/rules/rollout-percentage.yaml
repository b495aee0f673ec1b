description: 'A percentage is rounded up: 30% of four clusters is two, so one failure stops nothing.'
sveltos: '1.14'
fleet: [{name: edge, labels: {env: prod}, count: 4}]
charts:
- name: demo/app
  workloads: [{kind: Deployment, replicas: 2}]
  versions: [1.0.0, 1.1.0, 2.0.0, 3.0.0, 8.0.0, 9.0.0]
  failsToApply: [9.0.0]
  neverReady: [8.0.0]
invariants: [{maxUpdating: {profile: web, clusters: 2}}]
steps:
- apply:
    manifest: |
      apiVersion: config.projectsveltos.io/v1beta1
      kind: ClusterProfile
      metadata: {name: web}
      spec:
        clusterSelector: {matchLabels: {env: prod}}
        helmCharts:
        - {repositoryURL: 'https://charts.example.test', repositoryName: demo, chartName: demo/app, chartVersion: 1.0.0,
          releaseName: alpha, releaseNamespace: apps}
        maxUpdate: 30%
- settle
- fault: {clusters: edge-1, kind: helmFails}
- patch:
    kind: ClusterProfile
    name: web
    merge:
      spec:
        helmCharts:
        - {repositoryURL: 'https://charts.example.test', repositoryName: demo, chartName: demo/app, chartVersion: 2.0.0,
          releaseName: alpha, releaseNamespace: apps}
- settle
- expect:
  - summary: {profile: web, status: Failed, clusters: edge-1}
  - release: {name: apps/alpha, version: 2.0.0, clusters: [edge-2, edge-3, edge-4]}
