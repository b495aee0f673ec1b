# Sveltos picks the order at random, so the first cluster cannot be chosen. Try another `--seed`.
# This chart stops its old pods first, which shows as one degraded cluster at a time.
version: 1
name: rollout-canary
description: With maxUpdate 1, each cluster finishes before the next one starts.
fleet:
  - {name: edge, count: 4, labels: {env: prod}}
charts:
  - name: demo/web
    workloads: [{kind: Deployment, replicas: 2, recreate: true, readyAfter: 30s}]
manifests: [manifests/web-1.yaml]
invariants:
  - maxUpdating: {profile: web, clusters: 1, from: 0}
  - maxDegraded: {clusters: 1}
steps:
  - settle
  - apply: manifests/web-2-canary.yaml
  - settle
  - expect:
      - release: {name: apps/web, version: 2.0.0, status: deployed}
      - pods: {workload: web, ready: 2}
