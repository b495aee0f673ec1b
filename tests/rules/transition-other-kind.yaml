description: transitionFrom does nothing between a Profile and a ClusterProfile.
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
      metadata: {name: old}
      spec:
        clusterSelector: {matchLabels: {env: prod}}
        policyRefs: [{kind: ConfigMap, namespace: default, name: main}]
      ---
      apiVersion: config.projectsveltos.io/v1beta1
      kind: Profile
      metadata: {name: new, namespace: default}
      spec:
        clusterSelector: {matchLabels: {env: next}}
        helmCharts:
        - {repositoryURL: 'https://charts.example.test', repositoryName: demo, chartName: demo/app, chartVersion: 9.0.0,
          releaseName: alpha, releaseNamespace: apps}
        transitionFrom: [old]
- settle
- expect:
  - object: {kind: ConfigMap, namespace: apps, name: a}
- label: {clusters: edge, set: {env: next}}
- settle
- expect:
  - object: {kind: ConfigMap, namespace: apps, name: a, absent: true}
  - summary: {profile: old, absent: true}
  - summary: {profile: default/new, status: Failed}
