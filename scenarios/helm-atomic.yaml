# Helm restores the old version, but the profile still asks for the new one. So the summary stays
# Failed, and Sveltos repeats the upgrade and the rollback until the spec changes.
version: 1
name: helm-atomic
description: An atomic upgrade that times out is rolled back, and then tried again.
fleet:
  - {name: edge, labels: {env: prod}}
charts:
  - name: demo/web
    workloads: [{kind: Deployment, replicas: 2}]
    neverReady: [2.0.0]
manifests: [manifests/web-1.yaml]
invariants:
  - noUninstall: {release: apps/web}
  - maxDegraded: {clusters: 0}
steps:
  - settle
  - apply: manifests/web-2-atomic.yaml
  - eventually:
      within: 3m
      checks:
        - summary: {profile: web, status: Failed}
        - release: {name: apps/web, version: 1.0.0, status: deployed}
  - eventually:
      within: 3m
      checks:
        - release: {name: apps/web, version: 2.0.0, status: pending-upgrade}
  - apply: manifests/web-1.yaml
  - settle
  - expect:
      - summary: {profile: web, status: Provisioned}
      - release: {name: apps/web, version: 1.0.0, status: deployed}
