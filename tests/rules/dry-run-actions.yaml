description: DryRun tells new values, no change and an uninstall of nothing apart.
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
        - {repositoryURL: 'https://charts.example.test', repositoryName: demo, chartName: demo/app, chartVersion: 1.0.0,
          releaseName: beta, releaseNamespace: apps}
- settle
- patch:
    kind: ClusterProfile
    name: web
    merge:
      spec:
        syncMode: DryRun
        helmCharts:
        - repositoryURL: https://charts.example.test
          repositoryName: demo
          chartName: demo/app
          chartVersion: 1.0.0
          releaseName: alpha
          releaseNamespace: apps
          values: 'a: 1'
        - {repositoryURL: 'https://charts.example.test', repositoryName: demo, chartName: demo/app, chartVersion: 1.0.0,
          releaseName: beta, releaseNamespace: apps}
        - repositoryURL: https://charts.example.test
          repositoryName: demo
          chartName: demo/app
          chartVersion: 1.0.0
          releaseName: gamma
          releaseNamespace: apps
          helmChartAction: Uninstall
- settle
- expect:
  - release: {name: apps/alpha, values: {}}
  - object:
      kind: ClusterReport
      namespace: default
      name: web--sveltos--edge
      match:
        status:
          releaseReports:
          - action: Update Values
          - action: No Action
          - {action: No Action, message: Not installed yet and action is uninstall}
      clusters: management
- patch: {kind: ClusterProfile, name: web, merge: {spec: {syncMode: Continuous}}}
- settle
- expect:
  - release: {name: apps/alpha, values: {a: 1}}
  - object:
      kind: ClusterReport
      namespace: default
      name: web--sveltos--edge
      absent: true
      clusters: management
