description: A profile deleted in DryRun removes nothing until it leaves DryRun.
sveltos: '1.14'
fleet: [{name: edge, labels: {env: prod}}]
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
        - {repositoryURL: 'https://charts.example.test', repositoryName: demo, chartName: demo/app, chartVersion: 1.0.0,
          releaseName: alpha, releaseNamespace: apps}
- settle
- patch: {kind: ClusterProfile, name: web, merge: {spec: {syncMode: DryRun}}}
- settle
- delete: {kind: ClusterProfile, name: web}
- settle
- expect:
  - release: {name: apps/alpha}
  - object:
      kind: ClusterReport
      namespace: default
      name: web--sveltos--edge
      match: {status: {releaseReports: [{action: Delete}]}}
      clusters: management
- patch: {kind: ClusterProfile, name: web, merge: {spec: {syncMode: Continuous}}}
- settle
- expect:
  - release: {name: apps/alpha, absent: true}
  - summary: {profile: web, absent: true}
