description: Without a CNI no ordinary pod starts; removing the CNI takes the nodes down.
sveltos: '1.14'
fleet: [{name: edge, labels: {env: prod}, cni: none}]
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
- settle
- expect:
  - nodes: {ready: false}
  - pods: {workload: alpha, ready: 0}
  - summary: {profile: web, status: Provisioned}
- apply:
    manifest: |
      apiVersion: config.projectsveltos.io/v1beta1
      kind: ClusterProfile
      metadata: {name: cni}
      spec:
        clusterSelector: {matchLabels: {env: prod}}
        helmCharts:
        - repositoryURL: https://charts.example.test
          repositoryName: cilium
          chartName: cilium/cilium
          chartVersion: 1.18.0
          releaseName: cilium
          releaseNamespace: kube-system
- settle
- expect:
  - nodes: {ready: true}
  - pods: {workload: alpha, ready: 2}
- delete: {kind: ClusterProfile, name: cni}
- settle
- expect:
  - nodes: {ready: false}
