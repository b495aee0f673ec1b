description: A Profile cannot write a Local object outside its namespace.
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
      kind: Profile
      metadata: {name: web, namespace: default}
      spec:
        clusterSelector: {matchLabels: {env: prod}}
        policyRefs: [{kind: ConfigMap, namespace: default, name: raw, deploymentType: Local}]
- settle
- expect:
  - summary:
      profile: default/web
      status: Failed
      message: profile can only deploy resource in same namespace
  - object: {kind: ConfigMap, namespace: apps, name: a, absent: true, clusters: management}
- apply:
    manifest: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: raw, namespace: default}
      data:
        content: |
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: a, namespace: default}
          data: {v: one}
- settle
- expect:
  - summary: {profile: default/web, status: Provisioned}
  - object: {kind: ConfigMap, namespace: default, name: a, clusters: management}
