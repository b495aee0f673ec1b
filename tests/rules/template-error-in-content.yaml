description: A missing key in a policyRef is retried, even when piped to default.
sveltos: '1.14'
fleet: [{name: edge, labels: {env: prod}}]
steps:
- apply:
    manifest: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: raw, namespace: default, annotations: {projectsveltos.io/template: 'true'}}
      data:
        content: |
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: a, namespace: apps}
          data:
            v: "{{ .Cluster.metadata.labels.zone | default `none` }}"
      ---
      apiVersion: config.projectsveltos.io/v1beta1
      kind: ClusterProfile
      metadata: {name: web}
      spec:
        clusterSelector: {matchLabels: {env: prod}}
        policyRefs: [{kind: ConfigMap, namespace: default, name: raw}]
- settle
- expect:
  - summary: {profile: web, status: Failed}
  - object: {kind: ConfigMap, namespace: apps, name: a, absent: true}
- label: {clusters: edge, set: {zone: north}}
- settle
- expect:
  - object: {kind: ConfigMap, namespace: apps, name: a, match: {data: {v: north}}}
- apply:
    manifest: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: raw, namespace: default, annotations: {projectsveltos.io/template: 'true'}}
      data:
        content: |
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: a, namespace: apps}
          data:
            v: "{{ index .Cluster.metadata.labels `rack` | default `none` }}"
- settle
- expect:
  - object: {kind: ConfigMap, namespace: apps, name: a, match: {data: {v: none}}}
