description: A pre-deploy check holds raw objects; checks of an unused feature never run.
sveltos: '1.14'
fleet: [{name: edge, labels: {env: prod}}]
steps:
- apply:
    clusters: edge
    manifest: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: gate, namespace: gates}
      data: {v: shut}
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
        preDeployChecks:
        - name: gate
          featureID: Resources
          group: ''
          version: v1
          kind: ConfigMap
          namespace: gates
          evaluateCEL: [{name: open, rule: resource.data.v == "open"}]
        validateHealths:
        - name: gate
          featureID: Helm
          group: ''
          version: v1
          kind: ConfigMap
          namespace: nowhere
          evaluateCEL: [{name: open, rule: resource.data.v == "open"}]
        maxConsecutiveFailures: 1
- settle
- expect:
  - summary: {profile: web, status: Failed, message: failed to validate preDeployChecks}
  - object: {kind: ConfigMap, namespace: apps, name: a, absent: true}
- apply:
    clusters: edge
    manifest: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: gate, namespace: gates}
      data: {v: open}
- settle
- expect:
  - summary: {profile: web, status: Provisioned}
  - object: {kind: ConfigMap, namespace: apps, name: a}
- apply:
    clusters: edge
    manifest: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: gate, namespace: gates}
      data: {v: shut}
- settle
- expect:
  - summary: {profile: web, status: Provisioned}
