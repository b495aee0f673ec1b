description: Prerequisites follow a dependent through two levels, and leave with the last one.
sveltos: '1.14'
fleet: [{name: edge, labels: {env: prod}}]
charts:
- name: demo/app
  workloads: [{kind: Deployment, replicas: 2}]
  versions: [1.0.0, 1.1.0, 2.0.0, 3.0.0, 8.0.0, 9.0.0]
  failsToApply: [9.0.0]
  neverReady: [8.0.0]
invariants: [{order: {first: {release: {name: apps/beta}}, then: {release: {name: apps/gamma}}}}]
steps:
- apply:
    manifest: |
      apiVersion: config.projectsveltos.io/v1beta1
      kind: ClusterProfile
      metadata: {name: base}
      spec:
        helmCharts:
        - {repositoryURL: 'https://charts.example.test', repositoryName: demo, chartName: demo/app, chartVersion: 1.0.0,
          releaseName: alpha, releaseNamespace: apps}
      ---
      apiVersion: config.projectsveltos.io/v1beta1
      kind: ClusterProfile
      metadata: {name: middle}
      spec:
        helmCharts:
        - {repositoryURL: 'https://charts.example.test', repositoryName: demo, chartName: demo/app, chartVersion: 1.0.0,
          releaseName: beta, releaseNamespace: apps}
        dependsOn: [base]
      ---
      apiVersion: config.projectsveltos.io/v1beta1
      kind: ClusterProfile
      metadata: {name: web}
      spec:
        clusterSelector: {matchLabels: {env: prod}}
        helmCharts:
        - {repositoryURL: 'https://charts.example.test', repositoryName: demo, chartName: demo/app, chartVersion: 1.0.0,
          releaseName: gamma, releaseNamespace: apps}
        dependsOn: [middle]
      ---
      apiVersion: config.projectsveltos.io/v1beta1
      kind: ClusterProfile
      metadata: {name: api}
      spec:
        clusterSelector: {matchLabels: {env: prod}}
        helmCharts:
        - {repositoryURL: 'https://charts.example.test', repositoryName: demo, chartName: demo/app, chartVersion: 1.0.0,
          releaseName: delta, releaseNamespace: apps}
        dependsOn: [base]
- settle
- expect:
  - release: {name: apps/alpha}
  - release: {name: apps/beta}
  - release: {name: apps/gamma}
  - release: {name: apps/delta}
- delete: {kind: ClusterProfile, name: web}
- settle
- expect:
  - release: {name: apps/alpha}
  - release: {name: apps/beta, absent: true}
- delete: {kind: ClusterProfile, name: api}
- settle
- expect:
  - release: {name: apps/alpha, absent: true}
