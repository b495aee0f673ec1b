description: A report in the input stands for objects that the cluster is not known to hold.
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
        policyRefs: [{kind: ConfigMap, name: account}]
      ---
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: account, namespace: default, annotations: {projectsveltos.io/instantiate: ok}}
      data:
        content: |
          {apiVersion: v1, kind: ServiceAccount, metadata: {name: '{{ .MatchingResource.Name }}', namespace: apps}}
      ---
      apiVersion: lib.projectsveltos.io/v1beta1
      kind: EventReport
      metadata: {name: earlier}
      spec:
        clusterNamespace: default
        clusterName: edge
        clusterType: Sveltos
        eventSourceName: teams
        matchingResources: [{apiVersion: v1, kind: ConfigMap, namespace: teams, name: green}]
- apply:
    clusters: edge
    manifest: |
      {apiVersion: v1, kind: ConfigMap, metadata: {name: red, namespace: teams, labels: {}}, data: {}}
- settle
- expect:
  - object: {clusters: edge, kind: ServiceAccount, namespace: apps, name: green}
  - object: {clusters: edge, kind: ServiceAccount, namespace: apps, name: red}
- delete: {kind: EventReport, name: earlier}
- settle
- expect:
  - object: {clusters: edge, kind: ServiceAccount, namespace: apps, name: green, absent: true}
  - object: {clusters: edge, kind: ServiceAccount, namespace: apps, name: red}
