description: LeavePolicies counts in the edit that narrows the selector, and strips the owner.
sveltos: '1.14'
fleet: [{name: edge, labels: {env: prod}}]
charts:
- name: demo/app
  workloads: [{kind: Deployment, replicas: 2}]
  versions: [1.0.0, 1.1.0, 2.0.0, 3.0.0, 8.0.0, 9.0.0]
  failsToApply: [9.0.0]
  neverReady: [8.0.0]
invariants: [{noUninstall: {}}, {noDelete: {kind: ConfigMap, namespace: apps, name: a}}]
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
      metadata: {name: web}
      spec:
        clusterSelector: {matchLabels: {env: prod}}
        helmCharts:
        - {repositoryURL: 'https://charts.example.test', repositoryName: demo, chartName: demo/app, chartVersion: 1.0.0,
          releaseName: alpha, releaseNamespace: apps}
        policyRefs: [{kind: ConfigMap, namespace: default, name: raw}]
- settle
- patch:
    kind: ClusterProfile
    name: web
    merge: {spec: {stopMatchingBehavior: LeavePolicies, clusterSelector: {matchLabels: {env: dev}}}}
- settle
- expect:
  - summary: {profile: web, absent: true}
  - release: {name: apps/alpha}
  - object:
      kind: ConfigMap
      namespace: apps
      name: a
      match:
        metadata:
          labels: {projectsveltos.io/reason: Resources}
          annotations: {projectsveltos.io/owner-name: null, projectsveltos.io/reference-name: null}
