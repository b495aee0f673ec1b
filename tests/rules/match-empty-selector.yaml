description: An empty selector matches nothing, and matchExpressions narrow a selector.
sveltos: '1.14'
fleet: [{name: edge, labels: {env: prod}, count: 2}]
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
        helmCharts:
        - {repositoryURL: 'https://charts.example.test', repositoryName: demo, chartName: demo/app, chartVersion: 1.0.0,
          releaseName: alpha, releaseNamespace: apps}
        clusterSelector: {}
- settle
- expect:
  - summary: {profile: web, absent: true}
- patch:
    kind: ClusterProfile
    name: web
    merge:
      spec:
        clusterSelector:
          matchExpressions: [{key: env, operator: In, values: [prod]}, {key: hold, operator: DoesNotExist}]
- label: {clusters: edge-2, set: {hold: set}}
- settle
- expect:
  - release: {name: apps/alpha, clusters: edge-1}
  - summary: {profile: web, absent: true, clusters: edge-2}
- patch: {kind: ClusterProfile, name: web, merge: {spec: {clusterSelector: null}}}
- settle
- expect:
  - release: {name: apps/alpha, absent: true}
  - summary: {profile: web, absent: true}
