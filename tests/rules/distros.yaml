description: Each distro brings its CNI, and loses its network without it.
sveltos: '1.14'
fleet:
- {name: kind, distro: kind}
- {name: eks, distro: eks}
- {name: rke2, distro: rke2}
steps:
- settle
- expect:
  - pods: {workload: kindnet, ready: 3, clusters: kind}
  - pods: {workload: aws-node, ready: 3, clusters: eks}
  - release: {clusters: rke2, name: kube-system/rke2-canal}
  - labels: {clusters: rke2, match: {sveltos-agent: present}}
  - nodes: {ready: true}
- delete: {kind: DaemonSet, name: kindnet, clusters: kind, namespace: kube-system}
- delete: {kind: DaemonSet, name: aws-node, clusters: eks, namespace: kube-system}
- apply:
    manifest: |
      apiVersion: config.projectsveltos.io/v1beta1
      kind: ClusterProfile
      metadata: {name: drop}
      spec:
        clusterSelector: {matchLabels: {sveltos-agent: present}}
        helmCharts:
        - repositoryURL: https://charts.example.test
          repositoryName: demo
          chartName: rke2-canal
          chartVersion: 1.0.0
          releaseName: rke2-canal
          releaseNamespace: kube-system
          helmChartAction: Uninstall
- settle
- expect:
  - nodes: {ready: false}
