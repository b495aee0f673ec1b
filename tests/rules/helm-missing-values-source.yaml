description: A missing valuesFrom source fails without retries, and recovers when it appears.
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
          valuesFrom: [{kind: ConfigMap, namespace: default, name: values}]
- settle
- expect:
  - summary:
      profile: web
      status: FailedNonRetriable
      message: 'Referenced resource: ConfigMap default/values does not exist'
- apply:
    manifest: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: values, namespace: default}
      data: {v: 'a: 1'}
- settle
- expect:
  - release: {name: apps/alpha, values: {a: 1}}
- delete: {kind: ConfigMap, name: values}
- settle
- expect:
  - summary: {profile: web, status: FailedNonRetriable}
  - release: {name: apps/alpha, values: {a: 1}}
- delete: {kind: ClusterProfile, name: web}
- settle
- expect:
  - release: {name: apps/alpha, absent: true}
