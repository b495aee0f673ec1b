# maxUpdate is a sliding window: a cluster that finishes frees its slot for the next. Each pod is
# replaced once, and no cluster loses capacity.
version: 1
name: rollout-finishes
description: A rollout with maxUpdate 25% moves through 20 clusters, five at a time.
fleet:
  - {name: edge, count: 20, labels: {env: prod}}
charts:
  - name: demo/web
    workloads: [{kind: Deployment, replicas: 2}]
manifests: [manifests/web-1.yaml]
invariants:
  - maxUpdating: {profile: web, clusters: 5, from: 0}
  - maxDegraded: {clusters: 0}
  - maxPodChurn: {pods: 2}
steps:
  - settle
  - apply: manifests/web-2.yaml
  - patch: {kind: ClusterProfile, name: web, merge: {spec: {maxUpdate: 25%}}}
  - settle: {within: 5m}
  - expect:
      - release: {name: apps/web, version: 2.0.0, status: deployed}
      - summary: {profile: web, status: Provisioned}
