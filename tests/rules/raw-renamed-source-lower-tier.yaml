description: Lowering its own tier does not get a profile past a conflict with itself.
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
        policyRefs: [{kind: ConfigMap, namespace: default, name: main}]
- settle
- patch:
    kind: ClusterProfile
    name: web
    merge: {spec: {tier: 50, policyRefs: [{kind: ConfigMap, namespace: default, name: more}]}}
- settle
- expect:
  - summary: {profile: web, status: Failed, message: profile with conflict is still in progress}
  - object: {kind: ConfigMap, namespace: apps, name: a, match: {data: {v: one}}}
