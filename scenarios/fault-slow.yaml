# The upgrade times out, but the pods go on rolling. A retry finds them ready, so the failure clears
# by itself.
version: 1
name: fault-slow
description: A Helm timeout that suits most clusters fails on a slow one.
fleet:
  - {name: edge, count: 2, labels: {env: prod}}
charts:
  - name: demo/web
    workloads: [{kind: Deployment, replicas: 2}]
manifests: [manifests/web-1.yaml]
timings: {podReady: 5s}
invariants:
  - never: {summary: {clusters: edge-2, profile: web, status: Failed}}
steps:
  - settle
  - fault: {clusters: edge-1, kind: slow, factor: 10}
  - apply: manifests/web-2-short-timeout.yaml
  - eventually:
      within: 3m
      checks:
        - summary: {clusters: edge-1, profile: web, status: Failed}
  - settle
  - expect:
      - summary: {profile: web, status: Provisioned}
      - release: {name: apps/web, version: 2.0.0, status: deployed}
