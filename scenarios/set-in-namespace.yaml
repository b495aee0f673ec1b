# A Set sees only the clusters of its own namespace. A change of labels wakes it at once.
version: 1
name: set-in-namespace
description: A Set picks one cluster of its namespace for a Profile, and replaces it when it stops matching.
fleet:
  - {name: first, namespace: team, labels: {env: prod}}
  - {name: second, namespace: team}
  - {name: foreign, labels: {env: prod}}
charts:
  - name: demo/web
    workloads: [{kind: Deployment, replicas: 2}]
manifests: [manifests/set.yaml]
invariants:
  - never: {release: {clusters: foreign, name: apps/web}}
steps:
  - settle
  - label: {clusters: second, set: {env: prod}}
  - settle
  - expect:
      - release: {clusters: first, name: apps/web, owner: team/web}
      - release: {clusters: second, name: apps/web, absent: true}
  - label: {clusters: first, remove: [env]}
  - eventually:
      within: 1m
      checks:
        - release: {clusters: first, name: apps/web, absent: true}
        - release: {clusters: second, name: apps/web, owner: team/web}
  - delete: {kind: Set, namespace: team, name: active}
  - settle
  - expect:
      - release: {name: apps/web, absent: true}
