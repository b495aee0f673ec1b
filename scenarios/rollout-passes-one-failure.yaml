# The failing cluster holds one slot, and all the others go through the second. Only `maxUpdate: 1`
# stops at the first failure.
version: 1
name: rollout-passes-one-failure
description: One failing cluster does not stop a rollout that has two slots.
fleet:
  - {name: edge, count: 5, labels: {env: prod, health: good}}
  - {name: broken, labels: {env: prod}}
charts:
  - name: demo/web
    workloads: [{kind: Deployment, replicas: 2}]
manifests: [manifests/web-1.yaml]
invariants:
  - maxUpdating: {profile: web, clusters: 2, from: 0}
steps:
  - settle
  - fault: {clusters: broken, kind: helmFails}
  - apply: manifests/web-2.yaml
  - patch: {kind: ClusterProfile, name: web, merge: {spec: {maxUpdate: 2}}}
  - settle
  - expect:
      - summary: {clusters: broken, profile: web, status: Failed}
      - release: {clusters: {selector: health=good}, name: apps/web, version: 2.0.0, status: deployed}
