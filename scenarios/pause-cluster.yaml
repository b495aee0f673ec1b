# The cluster still matches and keeps its release. On resuming, it catches up.
version: 1
name: pause-cluster
description: A paused cluster gets no change until it is resumed.
fleet:
  - {name: edge, count: 2, labels: {env: prod}}
charts:
  - name: demo/web
    workloads: [{kind: Deployment, replicas: 2}]
manifests: [manifests/web-1.yaml]
steps:
  - settle
  - patch: {kind: SveltosCluster, name: edge-1, merge: {spec: {paused: true}}}
  - apply: manifests/web-2.yaml
  - wait: 1h
  - expect:
      - release: {clusters: edge-1, name: apps/web, version: 1.0.0}
      - release: {clusters: edge-2, name: apps/web, version: 2.0.0}
  - patch: {kind: SveltosCluster, name: edge-1, merge: {spec: {paused: false}}}
  - settle
  - expect:
      - release: {name: apps/web, version: 2.0.0}
