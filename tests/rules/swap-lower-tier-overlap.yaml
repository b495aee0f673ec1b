description: Objects survive a move if the new profile has a lower tier and overlaps the old.
sveltos: '1.14'
fleet: [{name: edge, labels: {env: prod}}]
invariants: [{noDelete: {kind: ConfigMap, namespace: apps, name: a}}]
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
      metadata: {name: old}
      spec:
        clusterSelector: {matchLabels: {env: prod}}
        policyRefs: [{kind: ConfigMap, namespace: default, name: raw}]
- settle
- apply:
    manifest: |
      apiVersion: config.projectsveltos.io/v1beta1
      kind: ClusterProfile
      metadata: {name: new}
      spec:
        clusterSelector: {matchLabels: {env: prod}}
        policyRefs: [{kind: ConfigMap, namespace: default, name: raw}]
        tier: 50
- settle
- delete: {kind: ClusterProfile, name: old}
- settle
- expect:
  - object:
      kind: ConfigMap
      namespace: apps
      name: a
      match: {metadata: {annotations: {projectsveltos.io/owner-name: new}}}
