description: The last of the waiting profiles inherits a release.
sveltos: '1.14'
fleet: [{name: edge, labels: {env: prod}}]
charts:
- name: demo/app
  workloads: [{kind: Deployment, replicas: 2}]
  versions: [1.0.0, 1.1.0, 2.0.0, 3.0.0, 8.0.0, 9.0.0]
  failsToApply: [9.0.0]
  neverReady: [8.0.0]
invariants: [{noUninstall: {}}]
steps:
- apply:
    manifest: |
      apiVersion: config.projectsveltos.io/v1beta1
      kind: ClusterProfile
      metadata: {name: first}
      spec:
        clusterSelector: {matchLabels: {env: prod}}
        helmCharts:
        - {repositoryURL: 'https://charts.example.test', repositoryName: demo, chartName: demo/app, chartVersion: 1.0.0,
          releaseName: alpha, releaseNamespace: apps}
- settle
- apply:
    manifest: |
      apiVersion: config.projectsveltos.io/v1beta1
      kind: ClusterProfile
      metadata: {name: second}
      spec:
        clusterSelector: {matchLabels: {env: prod}}
        helmCharts:
        - {repositoryURL: 'https://charts.example.test', repositoryName: demo, chartName: demo/app, chartVersion: 2.0.0,
          releaseName: alpha, releaseNamespace: apps}
- settle
- apply:
    manifest: |
      apiVersion: config.projectsveltos.io/v1beta1
      kind: ClusterProfile
      metadata: {name: third}
      spec:
        clusterSelector: {matchLabels: {env: prod}}
        helmCharts:
        - {repositoryURL: 'https://charts.example.test', repositoryName: demo, chartName: demo/app, chartVersion: 3.0.0,
          releaseName: alpha, releaseNamespace: apps}
- settle
- delete: {kind: ClusterProfile, name: first}
- settle
- expect:
  - release: {name: apps/alpha, version: 3.0.0, owner: third}
  - summary: {profile: second, status: FailedNonRetriable, message: third-sveltos-edge managing it}
- delete: {kind: ClusterProfile, name: third}
- settle
- expect:
  - release: {name: apps/alpha, version: 2.0.0, owner: second}
