description: A missing templateResourceRef does not hold up an uninstall.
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
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: in, namespace: default}
      data: {v: one}
      ---
      apiVersion: config.projectsveltos.io/v1beta1
      kind: ClusterProfile
      metadata: {name: web}
      spec:
        clusterSelector: {matchLabels: {env: prod}}
        helmCharts:
        - {repositoryURL: 'https://charts.example.test', repositoryName: demo, chartName: demo/app, chartVersion: 1.0.0,
          releaseName: alpha, releaseNamespace: apps}
        templateResourceRefs:
        - identifier: In
          resource: {apiVersion: v1, kind: ConfigMap, namespace: default, name: in}
- settle
- delete: {kind: ConfigMap, name: in}
- settle
- delete: {kind: ClusterProfile, name: web}
- settle
- expect:
  - release: {name: apps/alpha, absent: true}
  - summary: {profile: web, absent: true}
