description: A script that fails leaves the last report as it is.
fleet: [{name: edge, labels: {env: prod}}]
steps:
- apply:
    manifest: |
      apiVersion: lib.projectsveltos.io/v1beta1
      kind: EventSource
      metadata: {name: teams}
      spec:
        resourceSelectors:
        - {group: '', version: v1, kind: ConfigMap, evaluate: 'function evaluate() return {matching = obj.data.on:len() > 0} end'}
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
      {apiVersion: v1, kind: ConfigMap, metadata: {name: red, namespace: teams, labels: {}}, data: {'on': x}}
- settle
- apply:
    clusters: edge
    manifest: |
      {apiVersion: v1, kind: ConfigMap, metadata: {name: blue, namespace: teams, labels: {}}, data: {}}
- delete: {clusters: edge, kind: ConfigMap, namespace: teams, name: red}
- settle
- expect:
  - object: {clusters: edge, kind: ServiceAccount, namespace: apps, name: red}
- delete: {clusters: edge, kind: ConfigMap, namespace: teams, name: blue}
- settle
- expect:
  - object: {clusters: edge, kind: ServiceAccount, namespace: apps, name: red, absent: true}
