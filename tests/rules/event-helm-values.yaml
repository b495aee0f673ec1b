description: Chart fields and valuesFrom are rendered for each event.
fleet: [{name: edge, labels: {env: prod}}]
charts: [{name: demo/web, workloads: [{kind: Deployment, replicas: 1}]}]
steps:
- apply:
    manifest: |
      apiVersion: lib.projectsveltos.io/v1beta1
      kind: EventSource
      metadata: {name: teams}
      spec:
        collectResources: true
        resourceSelectors: [{group: '', version: v1, kind: ConfigMap, namespace: teams}]
      ---
      apiVersion: lib.projectsveltos.io/v1beta1
      kind: EventTrigger
      metadata: {name: accounts}
      spec:
        sourceClusterSelector: {matchLabels: {env: prod}}
        eventSourceName: teams
        oneForEvent: true
        helmCharts:
        - repositoryURL: https://charts.example.com
          repositoryName: demo
          chartName: demo/web
          chartVersion: 1.0.0
          releaseName: 'web-{{ .MatchingResource.Name }}'
          releaseNamespace: apps
          values: 'size: {{ .Resource.data.size }}'
          valuesFrom: [{kind: ConfigMap, name: values}]
      ---
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: values, namespace: default, annotations: {projectsveltos.io/instantiate: ok}}
      data:
        content: |
          team: {{ getField .Resource "metadata.name" }}
- apply:
    clusters: edge
    manifest: |
      {apiVersion: v1, kind: ConfigMap, metadata: {name: red, namespace: teams, labels: {}}, data: {size: small}}
- settle
- expect:
  - release: {name: apps/web-red, values: {size: small, team: red}}
- apply:
    clusters: edge
    manifest: |
      {apiVersion: v1, kind: ConfigMap, metadata: {name: red, namespace: teams, labels: {}}, data: {size: large}}
- settle
- expect:
  - release: {name: apps/web-red, values: {size: large}}
- delete: {clusters: edge, kind: ConfigMap, namespace: teams, name: red}
- settle
- expect:
  - release: {name: apps/web-red, absent: true}
