description: A missing set is ignored, a set of zero selects none, and a deleted set withdraws.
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
        setRefs: [pool, absent]
      ---
      apiVersion: lib.projectsveltos.io/v1beta1
      kind: ClusterSet
      metadata: {name: pool}
      spec: {clusterSelector: {matchLabels: {env: prod}}, maxReplicas: 0}
- settle
- expect:
  - summary: {profile: web, absent: true}
- apply:
    manifest: |
      apiVersion: lib.projectsveltos.io/v1beta1
      kind: ClusterSet
      metadata: {name: pool}
      spec: {clusterSelector: {matchLabels: {env: prod}}, maxReplicas: 2}
- settle
- expect:
  - release: {name: apps/alpha}
- delete: {kind: ClusterSet, name: pool}
- settle
- expect:
  - release: {name: apps/alpha, absent: true}
