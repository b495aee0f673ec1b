description: DryRun compares with the stamped hash, and so misses a manual edit.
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
        policyRefs: [{kind: ConfigMap, namespace: default, name: main}]
- settle
- patch:
    clusters: edge
    namespace: apps
    kind: ConfigMap
    name: a
    merge: {data: {v: manual}}
- patch: {kind: ClusterProfile, name: web, merge: {spec: {syncMode: DryRun}}}
- settle
- expect:
  - object:
      kind: ClusterReport
      namespace: default
      name: web--sveltos--edge
      match: {status: {resourceReports: [{action: No Action}]}}
      clusters: management
