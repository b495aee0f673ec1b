# Unlike other checks, a delete check that selects no object passes. Without the ConfigMap, this one
# would protect nothing.
version: 1
name: check-before-delete
description: A pre-delete check holds an uninstall until a backup is done.
fleet:
  - {name: edge, labels: {env: prod}}
charts:
  - name: demo/web
    workloads: [{kind: Deployment, replicas: 2}]
manifests: [manifests/pre-delete-check.yaml]
steps:
  - apply:
      clusters: edge
      manifest: |
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: backup, namespace: ops}
        data: {state: running}
  - settle
  - delete: {kind: ClusterProfile, name: web}
  - wait: 1h
  - expect:
      - release: {name: apps/web, status: deployed}
      - summary: {profile: web, feature: Helm, message: backed-up}
  - patch: {clusters: edge, kind: ConfigMap, namespace: ops, name: backup, merge: {data: {state: done}}}
  - settle
  - expect:
      - release: {name: apps/web, absent: true}
      - summary: {profile: web, absent: true}
