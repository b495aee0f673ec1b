description: One broken document stops its whole reference, and nothing is pruned.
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
        continueOnError: true
- settle
- apply:
    manifest: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: raw, namespace: default}
      data:
        content: |
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: b, namespace: apps}
          data: {v: one}
          ---
          kind: [unclosed
- settle
- expect:
  - summary: {profile: web, status: Failed}
  - object: {kind: ConfigMap, namespace: apps, name: a}
  - object: {kind: ConfigMap, namespace: apps, name: b, absent: true}
