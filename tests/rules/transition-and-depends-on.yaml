description: A successor that also depends on its predecessor never releases it.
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
      metadata: {name: old}
      spec:
        clusterSelector: {matchLabels: {env: prod}}
        helmCharts:
        - {repositoryURL: 'https://charts.example.test', repositoryName: demo, chartName: demo/app, chartVersion: 1.0.0,
          releaseName: alpha, releaseNamespace: apps}
      ---
      apiVersion: config.projectsveltos.io/v1beta1
      kind: ClusterProfile
      metadata: {name: new}
      spec:
        clusterSelector: {matchLabels: {env: next}}
        helmCharts:
        - {repositoryURL: 'https://charts.example.test', repositoryName: demo, chartName: demo/app, chartVersion: 1.0.0,
          releaseName: beta, releaseNamespace: apps}
        transitionFrom: [old]
        dependsOn: [old]
- settle
- label: {clusters: edge, set: {env: next}}
- settle
- expect:
  - release: {name: apps/alpha}
# Whether the two then wait for each other for good is a race. Going back ends it either way.
- label: {clusters: edge, set: {env: prod}}
- settle
- expect:
  - summary: {profile: old, status: Provisioned}
