description: A label edit does not re-render a templated chart version.
sveltos: '1.14'
fleet: [{name: edge, labels: {env: prod}}]
charts:
- name: demo/app
  workloads: [{kind: Deployment, replicas: 2}]
  versions: [1.0.0, 1.1.0, 2.0.0, 3.0.0, 8.0.0, 9.0.0]
  failsToApply: [9.0.0]
  neverReady: [8.0.0]
steps:
- label: {clusters: edge, set: {want: 1.0.0}}
- apply:
    manifest: |
      apiVersion: config.projectsveltos.io/v1beta1
      kind: ClusterProfile
      metadata: {name: web}
      spec:
        clusterSelector: {matchLabels: {env: prod}}
        helmCharts:
        - repositoryURL: https://charts.example.test
          repositoryName: demo
          chartName: demo/app
          chartVersion: '{{ .Cluster.metadata.labels.want }}'
          releaseName: alpha
          releaseNamespace: apps
- settle
- label: {clusters: edge, set: {want: 2.0.0}}
- settle
- expect:
  - release: {name: apps/alpha, version: 1.0.0}
- patch: {kind: ClusterProfile, name: web, merge: {spec: {tier: 90}}}
- settle
- expect:
  - release: {name: apps/alpha, version: 2.0.0}
