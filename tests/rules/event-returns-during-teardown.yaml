description: A resource that comes back while its profile is being deleted gets a new one.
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
        profileNameFormat: 'of-{{ .MatchingResource.Name }}'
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
- apply:
    clusters: edge
    manifest: |
      {apiVersion: v1, kind: ConfigMap, metadata: {name: blue, namespace: teams, labels: {}}, data: {}}
- settle
- delete: {clusters: edge, kind: ConfigMap, namespace: teams, name: red}
- eventually: {within: 1m, checks: [summary: {profile: of-red, status: Removing}]}
- apply:
    clusters: edge
    manifest: |
      {apiVersion: v1, kind: ConfigMap, metadata: {name: red, namespace: teams, labels: {}}, data: {}}
- settle
- expect:
  - object: {clusters: edge, kind: ServiceAccount, namespace: apps, name: red}
  - summary: {profile: of-red, status: Provisioned}
