# Without maxUpdate nothing rations the change: all five clusters are updating at the same moment.
version: 1
name: edit-chart-version
description: Editing chartVersion upgrades, or downgrades, every cluster at once.
fleet:
  - {name: edge, count: 5, labels: {env: prod}}
charts:
  - name: demo/web
    workloads: [{kind: Deployment, replicas: 2}]
manifests: [manifests/web-1.yaml]
invariants:
  - noUninstall: {release: apps/web}
steps:
  - settle
  - apply: manifests/web-2.yaml
  - eventually:
      within: 10s
      checks:
        - summary: {profile: web, status: Provisioning}
        - release: {name: apps/web, version: 2.0.0}
  - settle
  - apply: manifests/web-1.yaml
  - settle
  - expect:
      - release: {name: apps/web, version: 1.0.0, status: deployed}
