# The Helm operation dies with the controller, and its revision stays pending. The next attempt
# fails on that and drops the revision. The one after it succeeds.
version: 1
name: restart-mid-upgrade
description: A controller restart leaves an upgrade pending, and Sveltos recovers it.
fleet:
  - {name: edge, labels: {env: prod}}
charts:
  - name: demo/web
    workloads: [{kind: Deployment, replicas: 2}]
manifests: [manifests/web-1.yaml]
invariants:
  - noUninstall: {release: apps/web}
steps:
  - settle
  - apply: manifests/web-2-canary.yaml
  - eventually:
      within: 1m
      checks:
        - release: {name: apps/web, status: pending-upgrade}
  - restart
  - eventually:
      within: 1m
      checks:
        - summary: {profile: web, status: Failed}
  - settle
  - expect:
      - release: {name: apps/web, version: 2.0.0, status: deployed, owner: web}
      - summary: {profile: web, status: Provisioned}
