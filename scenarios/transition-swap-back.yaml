# transitionFrom protects one direction only. The old ClusterSummary is already being deleted, which
# cannot be undone, so both summaries tear down. Their race decides whether the release lasts until
# a new summary claims it. The seed is pinned to the usual outcome, an uninstall; on a few others
# the release is downgraded in place.
version: 1
name: transition-swap-back
description: Swapping back from a failed transition can uninstall the release.
seed: 1
fleet:
  - {name: edge, labels: {track: stable}}
charts:
  - name: demo/web
    workloads: [{kind: Deployment, replicas: 2}]
    neverReady: [2.0.0]
manifests: [manifests/web-transition.yaml]
steps:
  - settle
  - label: {set: {track: next}}
  - settle
  - expect:
      - summary: {profile: web-stable, status: Blocked}
      - pods: {workload: web, ready: 2}
  - label: {set: {track: stable}}
  - eventually:
      within: 5m
      checks:
        - release: {name: apps/web, absent: true}
        - pods: {workload: web, ready: 0}
  - settle
  - expect:
      - release: {name: apps/web, version: 1.0.0, status: deployed, owner: web-stable}
      - summary: {profile: web-next, absent: true}
