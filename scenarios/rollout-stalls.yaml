# A failing cluster keeps its slot, with no timeout and no rollback. Every other cluster waits, and
# so does one that joins later.
version: 1
name: rollout-stalls
description: A rollout stalls once every maxUpdate slot holds a failing cluster.
fleet:
  - {name: edge, count: 6, labels: {env: prod}}
charts:
  - name: demo/web
    workloads: [{kind: Deployment, replicas: 2}]
    failsToApply: [2.0.0]
manifests: [manifests/web-1.yaml]
invariants:
  - maxUpdating: {profile: web, clusters: 2, from: 0}
steps:
  - settle
  - apply: manifests/web-2.yaml
  - patch: {kind: ClusterProfile, name: web, merge: {spec: {maxUpdate: 2}}}
  - settle
  - register: {name: late, labels: {env: prod}}
  - wait: 24h
  - expect:
      - summary: {clusters: late, profile: web, absent: true}
      - pods: {clusters: {selector: env=prod, first: 6}, workload: web, ready: 2}
  # Any edit of the spec reaches the stuck clusters first, so going back ends the stall.
  - apply: manifests/web-1.yaml
  - settle
  - expect:
      - release: {name: apps/web, version: 1.0.0, status: deployed}
