# The repair applies every object again. The excluded field survives that too, as an autoscaler
# would need.
version: 1
name: sync-drift
description: Drift detection undoes manual edits, except on excluded paths.
fleet:
  - {name: edge, labels: {env: prod}}
manifests: [manifests/drift.yaml]
steps:
  - settle
  - patch: {clusters: edge, kind: Deployment, namespace: apps, name: proxy, merge: {spec: {replicas: 5}}}
  - patch:
      clusters: edge
      kind: ConfigMap
      namespace: apps
      name: proxy-settings
      merge: {data: {mode: lax}}
  - settle
  - expect:
      - object: {kind: ConfigMap, namespace: apps, name: proxy-settings, match: {data: {mode: strict}}}
      - pods: {workload: proxy, ready: 5}
  - delete: {clusters: edge, kind: ConfigMap, namespace: apps, name: proxy-settings}
  - settle
  - expect:
      - object: {kind: ConfigMap, namespace: apps, name: proxy-settings}
