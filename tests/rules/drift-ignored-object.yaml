description: An object marked to be ignored raises no drift, but any redeploy overwrites it.
sveltos: '1.14'
fleet: [{name: edge, labels: {env: prod}}]
steps:
- apply:
    manifest: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: raw, namespace: default}
      data:
        content: |
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: a, namespace: apps, annotations: {projectsveltos.io/driftDetectionIgnore: ok}}
          data: {v: one}
          ---
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: b, namespace: apps}
          data: {v: one}
      ---
      apiVersion: config.projectsveltos.io/v1beta1
      kind: ClusterProfile
      metadata: {name: web}
      spec:
        clusterSelector: {matchLabels: {env: prod}}
        policyRefs: [{kind: ConfigMap, namespace: default, name: raw}]
        syncMode: ContinuousWithDriftDetection
- settle
- patch:
    clusters: edge
    namespace: apps
    kind: ConfigMap
    name: a
    merge: {data: {v: manual}}
- settle
- expect:
  - object: {kind: ConfigMap, namespace: apps, name: a, match: {data: {v: manual}}}
- delete: {kind: ConfigMap, name: b, clusters: edge, namespace: apps}
- settle
- expect:
  - object: {kind: ConfigMap, namespace: apps, name: a, match: {data: {v: one}}}
  - object: {kind: ConfigMap, namespace: apps, name: b}
