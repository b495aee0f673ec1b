# Two profiles list one release, and the profiles alone cannot tell which claimed it first. The
# exported ClusterSummaries can, so the run starts with the release in place.
version: 1
name: start-from-export
description: An export of a live fleet gives the starting owners and versions.
charts:
  - name: demo/web
    workloads: [{kind: Deployment, replicas: 2}]
manifests: [manifests/export.yaml]
invariants:
  - noUninstall: {release: apps/web}
steps:
  # No time has passed, so nothing has been reconciled.
  - expect:
      - release: {name: apps/web, version: 1.0.0, owner: web-b}
      - pods: {workload: web, ready: 2}
  - settle
  - expect:
      - release: {name: apps/web, version: 1.0.0, owner: web-b}
  # Deleting the owner is an upgrade, since the other profile is waiting.
  - delete: {kind: ClusterProfile, name: web-b}
  - settle
  - expect:
      - release: {name: apps/web, version: 2.0.0, owner: web-a}
