# Selectors see only ready clusters, so the cluster stops matching and its ClusterSummary is marked
# for deletion. That cannot be undone: the teardown runs as soon as the cluster is back.
version: 1
name: cluster-turns-unready
description: A cluster that turns unready and recovers has its add-ons reinstalled.
fleet:
  - {name: edge, labels: {env: prod}}
charts:
  - name: demo/web
    workloads: [{kind: Deployment, replicas: 2}]
manifests: [manifests/web-1.yaml]
steps:
  - settle
  - patch: {kind: SveltosCluster, name: edge, merge: {status: {ready: false}}}
  - wait: 10m
  - expect:
      - pods: {workload: web, ready: 2}
  - patch: {kind: SveltosCluster, name: edge, merge: {status: {ready: true}}}
  - eventually:
      within: 2m
      checks:
        - release: {name: apps/web, absent: true}
        - pods: {workload: web, ready: 0}
  - settle
  - expect:
      - release: {name: apps/web, status: deployed, owner: web}
