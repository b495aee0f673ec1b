description: A Secret of the Sveltos type holds objects as a ConfigMap does.
sveltos: '1.14'
fleet: [{name: edge, labels: {env: prod}}]
steps:
- apply:
    manifest: |
      apiVersion: v1
      kind: Secret
      metadata: {name: raw, namespace: default}
      type: addons.projectsveltos.io/cluster-profile
      stringData:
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
        policyRefs: [{kind: Secret, namespace: default, name: raw}]
- settle
- expect:
  - object: {kind: ConfigMap, namespace: apps, name: a, match: {data: {v: one}}}
