description: A reference name is a template, and an error in it is not retried.
sveltos: '1.14'
fleet: [{name: edge, labels: {env: prod}}]
steps:
- apply:
    manifest: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: raw-edge, namespace: default}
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
        policyRefs: [{kind: ConfigMap, namespace: default, name: 'raw-{{ .Cluster.metadata.name }}'}]
- settle
- expect:
  - object: {kind: ConfigMap, namespace: apps, name: a}
- patch:
    kind: ClusterProfile
    name: web
    merge:
      spec: {policyRefs: [{kind: ConfigMap, namespace: default, name: 'raw-{{ .Cluster.metadata.name'}]}
- settle
- expect:
  - summary: {profile: web, status: FailedNonRetriable}
  - object: {kind: ConfigMap, namespace: apps, name: a}
