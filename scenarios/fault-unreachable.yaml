# Every call to the cluster times out. It still matches the profile, and its pods keep running.
version: 1
name: fault-unreachable
description: An unreachable cluster misses an upgrade, and catches up on its return.
fleet:
  - {name: edge, count: 2, labels: {env: prod}}
charts:
  - name: demo/web
    workloads: [{kind: Deployment, replicas: 2}]
manifests: [manifests/web-1.yaml]
invariants:
  - noUninstall: {release: apps/web}
steps:
  - settle
  - fault: {clusters: edge-1, kind: unreachable}
  - apply: manifests/web-2.yaml
  - settle
  - expect:
      - summary: {clusters: edge-1, profile: web, status: Failed, message: unreachable}
      - release: {clusters: edge-1, name: apps/web, version: 1.0.0}
      - release: {clusters: edge-2, name: apps/web, version: 2.0.0}
  - heal: {clusters: edge-1}
  - settle
  - expect:
      - summary: {profile: web, status: Provisioned}
      - release: {name: apps/web, version: 2.0.0, status: deployed}
