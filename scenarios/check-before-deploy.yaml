# A check that selects no object fails, so nothing is installed until the ConfigMap exists.
version: 1
name: check-before-deploy
description: A pre-deploy check holds an install until the cluster is prepared.
fleet:
  - {name: edge, count: 2, labels: {env: prod}}
charts:
  - name: demo/web
    workloads: [{kind: Deployment, replicas: 2}]
manifests: [manifests/pre-deploy-check.yaml]
steps:
  - settle
  - expect:
      - summary: {profile: web, status: Failed, message: preDeployChecks}
      - release: {name: apps/web, absent: true}
  - apply:
      clusters: edge-1
      manifest: |
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: database, namespace: ops}
        data: {schema: current}
  - settle
  - expect:
      - release: {clusters: edge-1, name: apps/web, status: deployed}
      - release: {clusters: edge-2, name: apps/web, absent: true}
