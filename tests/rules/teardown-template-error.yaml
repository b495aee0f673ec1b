description: A chart that no longer renders stays Removing, with its release intact.
sveltos: '1.14'
fleet: [{name: edge, labels: {env: prod}}]
charts:
- name: demo/app
  workloads: [{kind: Deployment, replicas: 2}]
  versions: [1.0.0, 1.1.0, 2.0.0, 3.0.0, 8.0.0, 9.0.0]
  failsToApply: [9.0.0]
  neverReady: [8.0.0]
steps:
- label: {clusters: edge, set: {zone: north}}
- apply:
    manifest: |
      apiVersion: config.projectsveltos.io/v1beta1
      kind: ClusterProfile
      metadata: {name: web}
      spec:
        clusterSelector: {matchLabels: {zone: north}}
        helmCharts:
        - repositoryURL: https://charts.example.test
          repositoryName: demo
          chartName: demo/app
          chartVersion: 1.0.0
          releaseName: alpha
          releaseNamespace: apps
          values: 'zone: {{ .Cluster.metadata.labels.zone }}'
- settle
- label: {clusters: edge, remove: [zone]}
- settle
- expect:
  - release: {name: apps/alpha}
  - summary: {profile: web, status: Removing, feature: Helm}
