description: continueOnError goes on within a reference, but not to the next.
sveltos: '1.14'
fleet: [{name: edge, labels: {env: prod}}]
steps:
- apply:
    manifest: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: more, namespace: default}
      data:
        content: |
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: Bad_Name, namespace: apps}
          data: {v: one}
          ---
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: b, namespace: apps}
          data: {v: one}
      ---
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: z, namespace: default}
      data:
        content: |
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: c, namespace: apps}
          data: {v: one}
      ---
      apiVersion: config.projectsveltos.io/v1beta1
      kind: ClusterProfile
      metadata: {name: web}
      spec:
        clusterSelector: {matchLabels: {env: prod}}
        policyRefs:
        - {kind: ConfigMap, namespace: default, name: more}
        - {kind: ConfigMap, namespace: default, name: z}
- settle
- expect:
  - summary: {profile: web, status: Failed}
  - object: {kind: ConfigMap, namespace: apps, name: b, absent: true}
- patch: {kind: ClusterProfile, name: web, merge: {spec: {continueOnError: true}}}
- settle
- expect:
  - summary: {profile: web, status: Failed}
  - object: {kind: ConfigMap, namespace: apps, name: b}
  - object: {kind: ConfigMap, namespace: apps, name: c, absent: true}
