description: A generator writes a rendered Secret, fails without its source even if optional, and is cleaned up.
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
        secretGenerator: [{name: token, nameFormat: 'token-{{ .MatchingResource.Name }}', optional: true}]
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
- expect:
  - object: {clusters: edge, kind: ServiceAccount, namespace: apps, name: red, absent: true}
- apply:
    manifest: |
      {apiVersion: v1, kind: Secret, type: addons.projectsveltos.io/cluster-profile, metadata: {name: token}, stringData: {team: '{{ .MatchingResource.Name }}'}}
- settle
- expect:
  - object: {clusters: edge, kind: ServiceAccount, namespace: apps, name: red}
  - object: {clusters: management, kind: Secret, namespace: projectsveltos, name: token-red, match: {data: {team: cmVk}}}
- delete: {clusters: edge, kind: ConfigMap, namespace: teams, name: red}
- settle
- expect:
  - object: {clusters: management, kind: Secret, namespace: projectsveltos, name: token-red, absent: true}
