description: Deleting an optional ConfigMap prunes what it held.
sveltos: '1.14'
fleet: [{name: edge, labels: {env: prod}}]
steps:
- apply:
    manifest: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: main, namespace: default}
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
        policyRefs:
        - {kind: ConfigMap, namespace: default, name: more, optional: true}
        - {kind: ConfigMap, namespace: default, name: main}
- settle
- expect:
  - summary: {profile: web, status: Provisioned}
  - object: {kind: ConfigMap, namespace: apps, name: a}
- apply:
    manifest: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: more, namespace: default}
      data:
        content: |
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: b, namespace: apps}
          data: {v: one}
- settle
- expect:
  - object: {kind: ConfigMap, namespace: apps, name: b}
- delete: {kind: ConfigMap, name: more}
- settle
- expect:
  - summary: {profile: web, status: Provisioned}
  - object: {kind: ConfigMap, namespace: apps, name: b, absent: true}
  - object: {kind: ConfigMap, namespace: apps, name: a}
