# A cluster gets the spec as it stands when the cluster first matches, so an edit reaches new
# clusters only.
version: 1
name: sync-one-time
description: A OneTime profile never updates a cluster that it has provisioned.
fleet:
  - {name: edge, labels: {env: prod}}
charts:
  - name: demo/web
    workloads: [{kind: Deployment, replicas: 2}]
manifests: [manifests/web-1.yaml]
steps:
  - patch: {kind: ClusterProfile, name: web, merge: {spec: {syncMode: OneTime}}}
  - settle
  - apply: manifests/web-2.yaml
  - patch: {kind: ClusterProfile, name: web, merge: {spec: {syncMode: OneTime}}}
  - register: {name: late, labels: {env: prod}}
  - settle
  - expect:
      - release: {clusters: edge, name: apps/web, version: 1.0.0}
      - release: {clusters: late, name: apps/web, version: 2.0.0}
