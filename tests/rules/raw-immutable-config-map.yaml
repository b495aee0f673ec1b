description: An immutable ConfigMap refuses new data, unless it is marked for recreation.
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
          immutable: true
      ---
      apiVersion: config.projectsveltos.io/v1beta1
      kind: ClusterProfile
      metadata: {name: web}
      spec:
        clusterSelector: {matchLabels: {env: prod}}
        policyRefs: [{kind: ConfigMap, namespace: default, name: raw}]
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
          metadata: {name: a, namespace: apps}
          data: {v: two}
          immutable: true
- settle
- expect:
  - summary: {profile: web, status: Failed}
  - object: {kind: ConfigMap, namespace: apps, name: a, match: {data: {v: one}}}
- apply:
    manifest: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: raw, namespace: default}
      data:
        content: |
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: a, namespace: apps, annotations: {projectsveltos.io/forceRecreate: 'true'}}
          data: {v: two}
          immutable: true
- settle
- expect:
  - object: {kind: ConfigMap, namespace: apps, name: a, match: {data: {v: two}}}
