# Since Sveltos 1.10, a profile that leaves a cluster lets the other matching profiles claim its
# releases before it uninstalls any. That takes one label edit, and a successor that already exists.
version: 1
name: swap-helm-handover
description: A plain label swap hands a Helm release over and upgrades it in place.
fleet:
  - {name: edge, labels: {track: stable}}
charts:
  - name: demo/web
    workloads: [{kind: Deployment, replicas: 2}]
manifests: [manifests/web-tracks.yaml]
invariants:
  - noUninstall: {release: apps/web}
  - maxDegraded: {clusters: 0}
steps:
  - settle
  - expect:
      - release: {name: apps/web, version: 1.0.0, owner: web-stable}
  - label: {set: {track: next}}
  - settle
  - expect:
      - labels: {match: {track: next}}
      - release: {name: apps/web, version: 2.0.0, owner: web-next}
      - summary: {profile: web-stable, absent: true}
