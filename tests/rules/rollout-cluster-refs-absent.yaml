description: A named cluster that does not exist does not stall a rollout.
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
        - {repositoryURL: 'https://charts.example.test', repositoryName: demo, chartName: demo/app, chartVersion: 1.0.0,
          releaseName: alpha, releaseNamespace: apps}
        maxUpdate: 1
        clusterRefs:
        - apiVersion: lib.projectsveltos.io/v1beta1
          kind: SveltosCluster
          namespace: default
          name: absent
- settle
- expect:
  - release: {name: apps/alpha}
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
  - release: {name: apps/alpha, version: 2.0.0}
