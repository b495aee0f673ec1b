description: Objects are stamped, default to the default namespace, and leave namespaces behind.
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
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: b}
          data: {v: one}
      ---
      apiVersion: config.projectsveltos.io/v1beta1
      kind: ClusterProfile
      metadata: {name: web}
      spec:
        clusterSelector: {matchLabels: {env: prod}}
        policyRefs: [{kind: ConfigMap, name: raw, tier: 70}]
        tier: 80
- settle
- expect:
  - object: {kind: ConfigMap, namespace: default, name: b}
  - object:
      kind: ConfigMap
      namespace: apps
      name: a
      match:
        metadata:
          ownerReferences: null
          labels: {projectsveltos.io/reason: Resources}
          annotations:
            projectsveltos.io/owner-kind: ClusterProfile
            projectsveltos.io/owner-name: web
            projectsveltos.io/owner-tier: '80'
            projectsveltos.io/reference-kind: ConfigMap
            projectsveltos.io/reference-name: raw
            projectsveltos.io/reference-namespace: default
            projectsveltos.io/reference-tier: '70'
            projectsveltos.io/deploymenttype: Remote
            projectsveltos.io/clustersummary: sveltos-default-edge
- delete: {kind: ClusterProfile, name: web}
- settle
- expect:
  - object: {kind: ConfigMap, namespace: apps, name: a, absent: true}
  - object: {kind: Namespace, name: apps}
