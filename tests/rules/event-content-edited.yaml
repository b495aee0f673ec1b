description: An edit of the content or of the trigger renders again. One of the cluster does not.
fleet: [{name: edge, labels: {env: prod, zone: east}}]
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
          {apiVersion: v1, kind: ServiceAccount, metadata: {name: 'a-{{ .Cluster.metadata.labels.zone }}', namespace: apps}}
- apply:
    clusters: edge
    manifest: |
      {apiVersion: v1, kind: ConfigMap, metadata: {name: red, namespace: teams, labels: {}}, data: {}}
- settle
- expect:
  - object: {clusters: edge, kind: ServiceAccount, namespace: apps, name: a-east}
- label: {set: {zone: west}}
- settle
- expect:
  - object: {clusters: edge, kind: ServiceAccount, namespace: apps, name: a-east}
- apply:
    manifest: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: account, namespace: default, annotations: {projectsveltos.io/instantiate: ok}}
      data:
        content: |
          {apiVersion: v1, kind: ServiceAccount, metadata: {name: 'b-{{ .Cluster.metadata.labels.zone }}', namespace: apps}}
- settle
- expect:
  - object: {clusters: edge, kind: ServiceAccount, namespace: apps, name: b-west}
  - object: {clusters: edge, kind: ServiceAccount, namespace: apps, name: a-east, absent: true}
- patch: {kind: EventTrigger, name: accounts, merge: {spec: {patches: [{target: {kind: ServiceAccount}, patch: "- {op: add, path: /automountServiceAccountToken, value: false}"}]}}}
- settle
- expect:
  - object: {kind: ServiceAccount, name: b-west, match: {automountServiceAccountToken: false}}
