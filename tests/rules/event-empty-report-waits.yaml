description: A report that is empty for less than 20 s removes nothing.
fleet: [{name: edge, labels: {env: prod}}]
invariants: [noDelete: {kind: ServiceAccount, namespace: apps, name: red}]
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
        policyRefs: [{kind: ConfigMap, name: account}]
      ---
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: account, namespace: default, annotations: {projectsveltos.io/instantiate: ok}}
      data:
        content: |
          {apiVersion: v1, kind: ServiceAccount, metadata: {name: '{{ .MatchingResource.Name }}', namespace: apps}}
- apply:
    clusters: edge
    manifest: |
      {apiVersion: v1, kind: ConfigMap, metadata: {name: red, namespace: teams, labels: {}}, data: {}}
- settle
- delete: {clusters: edge, kind: ConfigMap, namespace: teams, name: red}
- wait: 14s
- expect:
  - object: {clusters: management, kind: EventReport, name: sveltos--teams--edge, match: {spec: {matchingResources: []}}}
- apply:
    clusters: edge
    manifest: |
      {apiVersion: v1, kind: ConfigMap, metadata: {name: red, namespace: teams, labels: {}}, data: {}}
- settle
- expect:
  - object: {clusters: edge, kind: ServiceAccount, namespace: apps, name: red}
