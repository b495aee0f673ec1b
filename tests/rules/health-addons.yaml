description: An Addons check fails while a feature is not provisioned.
fleet: [{name: edge, labels: {env: prod}}]
charts: [{name: demo/web, workloads: [{kind: Deployment, replicas: 1}]}]
steps:
- apply:
    manifest: |
      apiVersion: lib.projectsveltos.io/v1beta1
      kind: ClusterHealthCheck
      metadata: {name: all}
      spec:
        clusterSelector: {matchLabels: {env: prod}}
        livenessChecks: [{name: addons, type: Addons}]
        notifications: [{name: events, type: KubernetesEvent}]
- settle
- expect:
  - notification: {passing: true, count: 1}
- fault: {kind: helmFails}
- apply:
    manifest: |
      apiVersion: config.projectsveltos.io/v1beta1
      kind: ClusterProfile
      metadata: {name: web}
      spec:
        clusterSelector: {matchLabels: {env: prod}}
        helmCharts:
        - repositoryURL: https://charts.example.com
          repositoryName: demo
          chartName: demo/web
          chartVersion: 1.0.0
          releaseName: 'web'
          releaseNamespace: apps
- settle
- expect:
  - notification: {passing: false, message: 'Addons:addons', count: 1}
  - notification: {passing: false}
- heal: {}
- settle
- expect:
  - notification: {passing: true}
  - notification: {count: 3}
