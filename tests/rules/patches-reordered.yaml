description: Reordering patches redeploys, and the last one wins.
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
          metadata: {name: a, namespace: apps}
          data: {v: one}
      ---
      apiVersion: config.projectsveltos.io/v1beta1
      kind: ClusterProfile
      metadata: {name: web}
      spec:
        clusterSelector: {matchLabels: {env: prod}}
        policyRefs: [{kind: ConfigMap, namespace: default, name: raw}]
        patches:
        - target: {kind: ConfigMap}
          patch: |
            - op: replace
              path: /data/v
              value: first
        - target: {kind: ConfigMap}
          patch: |
            - op: replace
              path: /data/v
              value: second
- settle
- expect:
  - object: {kind: ConfigMap, namespace: apps, name: a, match: {data: {v: second}}}
- patch:
    kind: ClusterProfile
    name: web
    merge:
      spec:
        patches:
        - target: {kind: ConfigMap}
          patch: |
            - op: replace
              path: /data/v
              value: second
        - target: {kind: ConfigMap}
          patch: |
            - op: replace
              path: /data/v
              value: first
- settle
- expect:
  - object: {kind: ConfigMap, namespace: apps, name: a, match: {data: {v: first}}}
