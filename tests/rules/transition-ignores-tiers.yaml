description: A successor takes over whatever the tiers, and the rest is removed afterwards.
fleet: [{name: edge, labels: {env: prod}}]
charts:
- name: demo/app
  workloads: [{kind: Deployment, replicas: 2}]
  versions: [1.0.0, 1.1.0, 2.0.0, 3.0.0, 8.0.0, 9.0.0]
  failsToApply: [9.0.0]
  neverReady: [8.0.0]
invariants:
- noUninstall: {release: apps/alpha}
- noDelete: {kind: ConfigMap, namespace: apps, name: a}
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
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: b, namespace: apps}
          data: {v: one}
      ---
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
      metadata: {name: old}
      spec:
        clusterSelector: {matchLabels: {env: prod}}
        helmCharts:
        - {repositoryURL: 'https://charts.example.test', repositoryName: demo, chartName: demo/app, chartVersion: 1.0.0,
          releaseName: alpha, releaseNamespace: apps}
        - {repositoryURL: 'https://charts.example.test', repositoryName: demo, chartName: demo/app, chartVersion: 1.0.0,
          releaseName: beta, releaseNamespace: apps}
        policyRefs: [{kind: ConfigMap, namespace: default, name: main}]
        tier: 10
      ---
      apiVersion: config.projectsveltos.io/v1beta1
      kind: ClusterProfile
      metadata: {name: new}
      spec:
        clusterSelector: {matchLabels: {env: next}}
        helmCharts:
        - {repositoryURL: 'https://charts.example.test', repositoryName: demo, chartName: demo/app, chartVersion: 2.0.0,
          releaseName: alpha, releaseNamespace: apps}
        policyRefs: [{kind: ConfigMap, namespace: default, name: more}]
        transitionFrom: [old]
- settle
- label: {clusters: edge, set: {env: next}}
- settle
- expect:
  - release: {name: apps/alpha, version: 2.0.0, owner: new}
  - release: {name: apps/beta, absent: true}
  - object:
      kind: ConfigMap
      namespace: apps
      name: a
      match: {data: {v: two}, metadata: {annotations: {projectsveltos.io/owner-name: new}}}
  - object: {kind: ConfigMap, namespace: apps, name: b, absent: true}
  - summary: {profile: old, absent: true}
