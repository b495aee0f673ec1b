# The report is an object in the management cluster. It goes away when the profile leaves DryRun.
version: 1
name: sync-dry-run
description: DryRun reports an upgrade in a ClusterReport, and changes nothing.
fleet:
  - {name: edge, labels: {env: prod}}
charts:
  - name: demo/web
    workloads: [{kind: Deployment, replicas: 2}]
manifests: [manifests/web-1.yaml]
steps:
  - settle
  - apply: manifests/web-2.yaml
  - patch: {kind: ClusterProfile, name: web, merge: {spec: {syncMode: DryRun}}}
  - settle
  - expect:
      - release: {name: apps/web, version: 1.0.0}
      - object:
          clusters: management
          kind: ClusterReport
          name: web--sveltos--edge
          match:
            status:
              releaseReports: [{action: Upgrade, chartVersion: 2.0.0}]
  - patch: {kind: ClusterProfile, name: web, merge: {spec: {syncMode: Continuous}}}
  - settle
  - expect:
      - release: {name: apps/web, version: 2.0.0}
      - object: {clusters: management, kind: ClusterReport, name: web--sveltos--edge, absent: true}
