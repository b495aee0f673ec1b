description: What happens while a cluster is unreachable or the controllers restart is not lost.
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
- fault: {kind: unreachable}
- apply:
    clusters: edge
    manifest: |
      {apiVersion: v1, kind: ConfigMap, metadata: {name: red, namespace: teams, labels: {}}, data: {}}
- settle
- expect:
  - object: {clusters: edge, kind: ServiceAccount, namespace: apps, name: red, absent: true}
  - object: {kind: EventSource, name: teams, absent: true}
- heal: {}
- settle
- expect:
  - object: {clusters: edge, kind: ServiceAccount, namespace: apps, name: red}
- apply:
    clusters: edge
    manifest: |
      {apiVersion: v1, kind: ConfigMap, metadata: {name: blue, namespace: teams, labels: {}}, data: {}}
- fault: {kind: slow, factor: 200}
- wait: 3s
- restart
- heal: {}
- settle
- expect:
  - object: {clusters: edge, kind: ServiceAccount, namespace: apps, name: blue}
