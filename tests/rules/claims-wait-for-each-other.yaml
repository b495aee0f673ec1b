# Found by the property tests.
description: Profiles that wait for one another to claim charts settle as blocked, and do not loop.
sveltos: '1.16'
seed: 297
workers: 3
fleet:
- count: 2
  labels:
    env: prod
    track: a
  name: edge
  nodes: 2
charts:
- failsToApply:
  - 9.0.0
  name: demo/app
  neverReady:
  - 8.0.0
  workloads:
  - kind: Deployment
    replicas: 2
  - kind: DaemonSet
steps:
- apply:
    manifest: |
      apiVersion: v1
      data: {web: '{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"web","namespace":"apps"},"spec":{"replicas":1,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"web:0","name":"web"}]}}}}'}
      kind: ConfigMap
      metadata: {name: content-0}
- apply:
    manifest: |
      apiVersion: v1
      data: {web: '{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"web","namespace":"apps"},"spec":{"replicas":2,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"web:1","name":"web"}]}}}}'}
      kind: ConfigMap
      metadata: {name: content-1}
- apply:
    manifest: |
      apiVersion: config.projectsveltos.io/v1beta1
      kind: ClusterProfile
      metadata: {name: p0}
      spec:
        clusterSelector:
          matchLabels: {track: a}
        continueOnError: true
        helmCharts:
        - chartName: demo/app
          chartVersion: 2.0.0
          options: {}
          releaseName: alpha
          releaseNamespace: apps
          repositoryName: demo
          repositoryURL: https://charts.example.test
        - chartName: demo/app
          chartVersion: 1.0.0
          options: {atomic: true, timeout: 20s}
          releaseName: beta
          releaseNamespace: apps
          repositoryName: demo
          repositoryURL: https://charts.example.test
        tier: 50
- apply:
    manifest: |
      apiVersion: config.projectsveltos.io/v1beta1
      kind: ClusterProfile
      metadata: {name: p1}
      spec:
        clusterSelector:
          matchLabels: {}
        continueOnError: true
        helmCharts:
        - chartName: demo/app
          chartVersion: 8.0.0
          options: {}
          releaseName: alpha
          releaseNamespace: apps
          repositoryName: demo
          repositoryURL: https://charts.example.test
        maxUpdate: 1
        tier: 50
- apply:
    manifest: |
      apiVersion: config.projectsveltos.io/v1beta1
      kind: ClusterProfile
      metadata: {name: p2}
      spec:
        clusterSelector:
          matchLabels: {track: a}
        helmCharts:
        - chartName: demo/app
          chartVersion: 9.0.0
          options: {}
          releaseName: alpha
          releaseNamespace: apps
          repositoryName: demo
          repositoryURL: https://charts.example.test
        maxUpdate: 2
        stopMatchingBehavior: LeavePolicies
        tier: 100
- apply:
    manifest: |
      apiVersion: config.projectsveltos.io/v1beta1
      kind: ClusterProfile
      metadata: {name: p3}
      spec:
        clusterSelector:
          matchLabels: {track: b}
        continueOnConflict: true
        helmCharts:
        - chartName: demo/app
          chartVersion: 9.0.0
          options: {}
          releaseName: alpha
          releaseNamespace: apps
          repositoryName: demo
          repositoryURL: https://charts.example.test
        policyRefs:
        - {kind: ConfigMap, name: content-0, namespace: default}
        tier: 100
- wait: 45s
- restart
- wait: 143ms
- apply:
    manifest: |
      apiVersion: config.projectsveltos.io/v1beta1
      kind: ClusterProfile
      metadata: {name: p3}
      spec:
        clusterSelector:
          matchLabels: {env: prod}
        dependsOn: [p3]
        helmCharts:
        - chartName: demo/app
          chartVersion: 8.0.0
          options: {}
          releaseName: alpha
          releaseNamespace: apps
          repositoryName: demo
          repositoryURL: https://charts.example.test
        policyRefs:
        - {kind: ConfigMap, name: content-1, namespace: default}
        stopMatchingBehavior: LeavePolicies
        tier: 50
- wait: 163ms
- label:
    set:
      track: b
- wait: 5440ms
- apply:
    manifest: |
      apiVersion: config.projectsveltos.io/v1beta1
      kind: ClusterProfile
      metadata: {name: p2}
      spec:
        clusterSelector:
          matchLabels: {track: b}
        continueOnConflict: true
        continueOnError: true
        maxUpdate: 2
        tier: 100
- wait: 105014ms
- apply:
    manifest: |
      apiVersion: v1
      data: {web: '{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"web","namespace":"apps"},"spec":{"replicas":-1,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"web:1","name":"web"}]}}}}'}
      kind: ConfigMap
      metadata: {name: content-1}
- wait: 0ms
- label:
    clusters: edge-2
    set:
      track: b
- wait: 195ms
- settle
- expect:
  - summary:
      profile: p3
      status: Blocked
