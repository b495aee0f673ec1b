# Nothing is uninstalled, and nothing is rolled back either: the successor keeps the release that it
# took, in a failed revision. The old pods still serve only because the Deployment rolls.
version: 1
name: transition-failing-successor
description: A successor that fails keeps the old profile Blocked, without a timeout.
fleet:
  - {name: edge, labels: {track: stable}}
charts:
  - name: demo/web
    workloads: [{kind: Deployment, replicas: 2}]
    neverReady: [2.0.0]
manifests: [manifests/web-transition.yaml]
invariants:
  - noUninstall: {release: apps/web}
  - always: {pods: {workload: web, ready: 2}}
    from: 0
steps:
  - settle
  - label: {set: {track: next}}
  - wait: 72h
  - settle
  - expect:
      - summary: {profile: web-stable, status: Blocked, message: is not fully deployed yet}
      - summary: {profile: web-next, status: Failed}
      - release: {name: apps/web, version: 2.0.0, status: failed, owner: web-next}
