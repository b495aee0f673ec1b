description: Deleting a cluster uninstalls nothing, and leaves its Local objects behind.
sveltos: '1.14'
fleet: [{name: edge, labels: {env: prod}}, {name: other}]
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
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: local, namespace: default}
      data:
        content: |
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: note, namespace: apps}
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
        policyRefs: [{kind: ConfigMap, namespace: default, name: local, deploymentType: Local}]
- settle
- expect:
  - object: {kind: ConfigMap, namespace: apps, name: note, clusters: management}
- delete: {kind: SveltosCluster, name: edge}
- settle
- expect:
  - object: {kind: ConfigMap, namespace: apps, name: note, clusters: management}
- delete: {kind: ClusterProfile, name: web}
- settle
- expect:
  - object: {kind: ClusterProfile, name: web, absent: true, clusters: management}
