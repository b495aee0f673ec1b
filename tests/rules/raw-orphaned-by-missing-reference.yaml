description: Objects applied before a missing reference are not recorded, and outlive the profile.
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
        policyRefs:
        - {kind: ConfigMap, namespace: default, name: main}
        - {kind: ConfigMap, namespace: default, name: absent}
- settle
- expect:
  - summary: {profile: web, status: FailedNonRetriable}
  - object: {kind: ConfigMap, namespace: apps, name: a}
- delete: {kind: ClusterProfile, name: web}
- settle
- expect:
  - summary: {profile: web, absent: true}
  - object: {kind: ConfigMap, namespace: apps, name: a}
