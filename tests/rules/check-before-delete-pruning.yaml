description: Pre-delete checks hold a dropped chart and a teardown, but not pruning.
sveltos: '1.14'
fleet: [{name: edge, labels: {env: prod}}]
charts:
- name: demo/app
  workloads: [{kind: Deployment, replicas: 2}]
  versions: [1.0.0, 1.1.0, 2.0.0, 3.0.0, 8.0.0, 9.0.0]
  failsToApply: [9.0.0]
  neverReady: [8.0.0]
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
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: b, namespace: apps}
          data: {v: one}
      ---
      apiVersion: config.projectsveltos.io/v1beta1
      kind: ClusterProfile
      metadata: {name: web}
      spec:
        clusterSelector: {matchLabels: {env: prod}}
        helmCharts:
        - {repositoryURL: 'https://charts.example.test', repositoryName: demo, chartName: demo/app, chartVersion: 1.0.0,
          releaseName: alpha, releaseNamespace: apps}
        - {repositoryURL: 'https://charts.example.test', repositoryName: demo, chartName: demo/app, chartVersion: 1.0.0,
          releaseName: beta, releaseNamespace: apps}
        policyRefs: [{kind: ConfigMap, namespace: default, name: raw}]
        preDeleteChecks:
        - name: gate
          featureID: Resources
          group: ''
          version: v1
          kind: ConfigMap
          namespace: gates
          evaluateCEL: [{name: open, rule: resource.data.v == "open"}]
        - name: charts
          featureID: Helm
          group: ''
          version: v1
          kind: ConfigMap
          namespace: gates
          evaluateCEL: [{name: open, rule: resource.data.v == "open"}]
- settle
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
- patch:
    kind: ClusterProfile
    name: web
    merge:
      spec:
        helmCharts:
        - {repositoryURL: 'https://charts.example.test', repositoryName: demo, chartName: demo/app, chartVersion: 1.0.0,
          releaseName: alpha, releaseNamespace: apps}
- settle
- expect:
  - object: {kind: ConfigMap, namespace: apps, name: b, absent: true}
  - release: {name: apps/beta}
  - summary: {profile: web, status: Failed, feature: Helm}
- delete: {kind: ClusterProfile, name: web}
- settle
- expect:
  - object: {kind: ConfigMap, namespace: apps, name: a}
  - release: {name: apps/alpha}
- delete: {kind: ConfigMap, name: gate, clusters: edge, namespace: gates}
- settle
- expect:
  - object: {kind: ConfigMap, namespace: apps, name: a, absent: true}
  - release: {name: apps/alpha, absent: true}
  - release: {name: apps/beta, absent: true}
  - summary: {profile: web, absent: true}
