description: A missing policyRef fails the trigger until it is there, unless it is optional.
fleet: [{name: edge, labels: {env: prod}}]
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
        policyRefs: [{kind: ConfigMap, name: extra, optional: true}, {kind: ConfigMap, name: account}]
- apply:
    clusters: edge
    manifest: |
      {apiVersion: v1, kind: ConfigMap, metadata: {name: red, namespace: teams, labels: {}}, data: {}}
- settle
- expect:
  - object: {clusters: management, kind: EventReport, name: sveltos--teams--edge, match: {status: {failureMessage: referenced ConfigMap default/account does not exist}}}
- apply:
    manifest: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: account, namespace: default, annotations: {projectsveltos.io/instantiate: ok}}
      data:
        content: |
          {apiVersion: v1, kind: ServiceAccount, metadata: {name: '{{ .MatchingResource.Name }}', namespace: apps}}
- settle
- expect:
  - object: {clusters: edge, kind: ServiceAccount, namespace: apps, name: red}
  - object: {clusters: management, kind: EventReport, name: sveltos--teams--edge, match: {status: {failureMessage: null}}}
