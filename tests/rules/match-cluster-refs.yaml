description: A named cluster is served once it exists, and keeps its release while unready.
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
      metadata: {name: web}
      spec:
        helmCharts:
        - {repositoryURL: 'https://charts.example.test', repositoryName: demo, chartName: demo/app, chartVersion: 1.0.0,
          releaseName: alpha, releaseNamespace: apps}
        clusterRefs:
        - apiVersion: lib.projectsveltos.io/v1beta1
          kind: SveltosCluster
          namespace: default
          name: edge
        - apiVersion: lib.projectsveltos.io/v1beta1
          kind: SveltosCluster
          namespace: default
          name: late
- settle
- expect:
  - release: {name: apps/alpha}
- register: {name: late}
- settle
- expect:
  - release: {name: apps/alpha}
- patch: {kind: SveltosCluster, name: edge, merge: {status: {ready: false}}}
- settle
- expect:
  - summary: {profile: web, status: Failed, message: cluster is not ready, clusters: edge}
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
  - release: {name: apps/alpha, version: 1.0.0, clusters: edge}
  - release: {name: apps/alpha, version: 2.0.0, clusters: late}
- patch: {kind: SveltosCluster, name: edge, merge: {status: {ready: true}}}
- settle
- expect:
  - release: {name: apps/alpha, version: 2.0.0}
  - summary: {profile: web, status: Provisioned}
