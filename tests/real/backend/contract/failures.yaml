name: failures
description: One upgrade fails and is rolled back, and the next dies with its controller. The release outlives both.
fleet: [{name: edge, nodes: 1, labels: {env: prod}}]
charts: [{name: demo/web, workloads: [{kind: Deployment}], failsToApply: [9.0.0], neverReady: [8.0.0]}]
manifests: [files/web.yaml]
invariants:
  - noUninstall: {release: apps/web}
  - maxDegraded: {clusters: 0}
steps:
  - settle
  - apply: files/web-refused.yaml
  - eventually:
      within: 3m
      checks: [{summary: {profile: web, status: Failed, message: has been rolled back}}]
  - apply: files/web-unready.yaml
  - eventually:
      within: 3m
      checks:
        - release: {name: web, version: 8.0.0, status: pending-upgrade}
        - cel: {kind: Deployment, name: web, rule: resource.status.replicas == 2}
  - restart
  - apply: files/web-forced.yaml
  - settle
  - expect:
      - release: {name: web, version: 2.0.0, status: deployed}
      - pods: {workload: web, ready: 1}
