description: Templated valuesFrom win over plain ones, and keys merge in sorted order.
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
      metadata: {name: t, namespace: default, annotations: {projectsveltos.io/template: 'false'}}
      data: {v: 'a: {x: {{ .Cluster.metadata.name }} }'}
      ---
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: p, namespace: default}
      data: {z: 'b: last', m: '{a: {x: plain}, b: first}'}
      ---
      apiVersion: config.projectsveltos.io/v1beta1
      kind: ClusterProfile
      metadata: {name: web}
      spec:
        clusterSelector: {matchLabels: {env: prod}}
        helmCharts:
        - repositoryURL: https://charts.example.test
          repositoryName: demo
          chartName: demo/app
          chartVersion: 1.0.0
          releaseName: alpha
          releaseNamespace: apps
          values: 'a: {x: inline, w: inline}'
          valuesFrom:
          - {kind: ConfigMap, namespace: default, name: t}
          - {kind: ConfigMap, namespace: default, name: p}
          - {kind: ConfigMap, namespace: default, name: absent, optional: true}
- settle
- expect:
  - release: {name: apps/alpha, values: {a: {x: edge, w: inline}, b: last}}
