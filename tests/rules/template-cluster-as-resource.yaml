description: Listing the cluster in templateResourceRefs makes label edits re-render objects.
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
            v: "{{ .Cluster.metadata.labels.zone }}"
      ---
      apiVersion: config.projectsveltos.io/v1beta1
      kind: ClusterProfile
      metadata: {name: web}
      spec:
        clusterSelector: {matchLabels: {env: prod}}
        policyRefs: [{kind: ConfigMap, namespace: default, name: raw}]
        templateResourceRefs:
        - identifier: Self
          resource:
            apiVersion: lib.projectsveltos.io/v1beta1
            kind: SveltosCluster
            namespace: default
            name: '{{ .Cluster.metadata.name }}'
- label: {clusters: edge, set: {zone: north}}
- settle
- expect:
  - object: {kind: ConfigMap, namespace: apps, name: a, match: {data: {v: north}}}
- label: {clusters: edge, set: {zone: south}}
- settle
- expect:
  - object: {kind: ConfigMap, namespace: apps, name: a, match: {data: {v: south}}}
