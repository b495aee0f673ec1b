description: The Cluster API pause annotation on a profile suspends its summaries.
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
- settle
- patch:
    kind: ClusterProfile
    name: web
    merge: {metadata: {annotations: {cluster.x-k8s.io/paused: ''}}}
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
- settle
- expect:
  - object: {kind: ConfigMap, namespace: apps, name: a, match: {data: {v: one}}}
- patch:
    kind: ClusterProfile
    name: web
    merge: {metadata: {annotations: {cluster.x-k8s.io/paused: null}}}
- settle
- expect:
  - object: {kind: ConfigMap, namespace: apps, name: a, match: {data: {v: two}}}
