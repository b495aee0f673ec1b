description: A resource is copied to the cluster that it names.
fleet: [{name: edge, labels: {env: prod}}, {name: hub}]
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
        destinationCluster: {apiVersion: lib.projectsveltos.io/v1beta1, kind: SveltosCluster, namespace: default, name: '{{ .Resource.data.to }}'}
      ---
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: account, namespace: default, annotations: {projectsveltos.io/instantiate: ok}}
      data:
        content: |
          {{ setField .Resource "metadata.namespace" "copies" }}
- apply:
    clusters: edge
    manifest: |
      {apiVersion: v1, kind: ConfigMap, metadata: {name: red, namespace: teams, labels: {}}, data: {to: hub}}
- settle
- expect:
  - object: {clusters: hub, kind: ConfigMap, namespace: copies, name: red, match: {data: {to: hub}}}
  - object: {clusters: edge, kind: ConfigMap, namespace: copies, name: red, absent: true}
