description: A Profile reads policyRefs from its own namespace, but Helm values from any.
sveltos: '1.14'
fleet: [{name: edge, labels: {env: prod}, namespace: team}]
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
      metadata: {name: raw, namespace: default}
      data:
        content: |
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: a, namespace: apps}
          data: {v: default}
      ---
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: raw, namespace: team}
      data:
        content: |
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: a, namespace: apps}
          data: {v: team}
      ---
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: values, namespace: default}
      data: {values: 'mode: shared'}
      ---
      apiVersion: config.projectsveltos.io/v1beta1
      kind: Profile
      metadata: {name: web, namespace: team}
      spec:
        clusterSelector: {matchLabels: {env: prod}}
        helmCharts:
        - repositoryURL: https://charts.example.test
          repositoryName: demo
          chartName: demo/app
          chartVersion: 1.0.0
          releaseName: alpha
          releaseNamespace: apps
          valuesFrom: [{kind: ConfigMap, namespace: default, name: values}]
        policyRefs: [{kind: ConfigMap, namespace: default, name: raw}]
- settle
- expect:
  - object: {kind: ConfigMap, namespace: apps, name: a, match: {data: {v: team}}}
  - release: {name: apps/alpha, values: {mode: shared}}
