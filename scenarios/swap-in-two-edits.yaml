# The handover needs a successor that matches when the old profile leaves. Remove the old label
# first, and there is none.
version: 1
name: swap-in-two-edits
description: A label swap made in two edits uninstalls the release in between.
fleet:
  - {name: edge, labels: {track: stable}}
charts:
  - name: demo/web
    workloads: [{kind: Deployment, replicas: 2}]
manifests: [manifests/web-tracks.yaml]
steps:
  - settle
  - expect:
      - release: {name: apps/web, version: 1.0.0}
  - label: {remove: [track]}
  - eventually:
      within: 30s
      checks:
        - release: {name: apps/web, absent: true}
        - pods: {workload: web, ready: 0}
  - label: {set: {track: next}}
  - settle
  - expect:
      - release: {name: apps/web, version: 2.0.0, owner: web-next}
