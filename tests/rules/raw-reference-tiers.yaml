description: A reference of a lower tier overrides another, which conflicts on the next deploy.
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
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: more, namespace: default}
      data:
        content: |
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: a, namespace: apps}
          data: {v: two}
      ---
      apiVersion: config.projectsveltos.io/v1beta1
      kind: ClusterProfile
      metadata: {name: web}
      spec:
        clusterSelector: {matchLabels: {env: prod}}
        policyRefs:
        - {kind: ConfigMap, namespace: default, name: main}
        - {kind: ConfigMap, namespace: default, name: more}
- settle
- expect:
  - summary: {profile: web, status: Failed, message: A conflict was detected}
  - object: {kind: ConfigMap, namespace: apps, name: a, match: {data: {v: one}}}
- patch:
    kind: ClusterProfile
    name: web
    merge:
      spec:
        policyRefs:
        - {kind: ConfigMap, namespace: default, name: main}
        - {kind: ConfigMap, namespace: default, name: more, tier: 50}
- settle
- expect:
  - summary: {profile: web, status: Provisioned}
  - object: {kind: ConfigMap, namespace: apps, name: a, match: {data: {v: two}}}
- apply:
    manifest: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: more, namespace: default}
      data:
        content: |
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: a, namespace: apps}
          data: {v: three}
- settle
- expect:
  - summary: {profile: web, status: Failed, message: because of ConfigMap default/more}
  - object: {kind: ConfigMap, namespace: apps, name: a, match: {data: {v: two}}}
