description: Plain patchesFrom apply last, after templated ones and inline patches.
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
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: plain, namespace: default}
      data:
        content: |
          target: {kind: ConfigMap}
          patch: |
            - op: replace
              path: /data/v
              value: plain
      ---
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: templated, namespace: default, annotations: {projectsveltos.io/template: 'true'}}
      data:
        content: |
          target: {kind: ConfigMap}
          patch: |
            - op: replace
              path: /data/v
              value: templated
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
              value: inline
        patchesFrom:
        - {kind: ConfigMap, namespace: default, name: plain, optional: true}
        - {kind: ConfigMap, namespace: default, name: templated}
- settle
- expect:
  - object: {kind: ConfigMap, namespace: apps, name: a, match: {data: {v: plain}}}
- delete: {kind: ConfigMap, name: plain}
- settle
- expect:
  - object: {kind: ConfigMap, namespace: apps, name: a, match: {data: {v: templated}}}
