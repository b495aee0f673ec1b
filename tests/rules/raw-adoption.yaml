description: An existing object is adopted with its other fields, and deleted on departure.
sveltos: '1.14'
fleet: [{name: edge, labels: {env: prod}}]
steps:
- apply:
    clusters: edge
    manifest: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: a, namespace: apps}
      data: {v: manual, extra: kept}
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
- settle
- expect:
  - object:
      kind: ConfigMap
      namespace: apps
      name: a
      match:
        data: {v: one, extra: kept}
        metadata: {annotations: {projectsveltos.io/owner-name: web}}
- label: {clusters: edge, set: {env: dev}}
- settle
- expect:
  - object: {kind: ConfigMap, namespace: apps, name: a, absent: true}
