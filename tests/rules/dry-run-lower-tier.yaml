description: A DryRun profile of a lower tier predicts a takeover, and takes nothing.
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
      metadata: {name: base}
      spec:
        clusterSelector: {matchLabels: {env: prod}}
        helmCharts:
        - {repositoryURL: 'https://charts.example.test', repositoryName: demo, chartName: demo/app, chartVersion: 1.0.0,
          releaseName: alpha, releaseNamespace: apps}
        policyRefs: [{kind: ConfigMap, namespace: default, name: main}]
- settle
- apply:
    manifest: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: more, namespace: default}
      data:
        content: |
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: a, namespace: apps}
          data: {v: two}
      ---
      apiVersion: config.projectsveltos.io/v1beta1
      kind: ClusterProfile
      metadata: {name: trial}
      spec:
        clusterSelector: {matchLabels: {env: prod}}
        helmCharts:
        - {repositoryURL: 'https://charts.example.test', repositoryName: demo, chartName: demo/app, chartVersion: 2.0.0,
          releaseName: alpha, releaseNamespace: apps}
        policyRefs: [{kind: ConfigMap, namespace: default, name: more}]
        tier: 50
        syncMode: DryRun
- settle
- expect:
  - release: {name: apps/alpha, version: 1.0.0, owner: base}
  - object:
      kind: ConfigMap
      namespace: apps
      name: a
      match: {data: {v: one}, metadata: {annotations: {projectsveltos.io/owner-name: base}}}
  - object:
      kind: ClusterReport
      namespace: default
      name: trial--sveltos--edge
      match: {status: {releaseReports: [{action: Upgrade}], resourceReports: [{action: Update}]}}
      clusters: management
