description: Content without the instantiate annotation is used as it is, and a copy that is a template is rendered twice.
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
        policyRefs: [{kind: ConfigMap, name: plain}, {kind: ConfigMap, name: twice}]
        profileNameFormat: 'of-{{ .MatchingResource.Name }}'
      ---
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: plain, namespace: default}
      data:
        content: |
          {apiVersion: v1, kind: ConfigMap, metadata: {name: plain, namespace: apps}, data: {v: '{{ .Resource }}'}}
      ---
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: twice, namespace: default, annotations: {projectsveltos.io/instantiate: ok, projectsveltos.io/template: ok}}
      data:
        content: |
          {apiVersion: v1, kind: ServiceAccount, metadata: {name: '{{ .Resource.metadata.name }}-{{ `{{ .Cluster.metadata.name }}` }}', namespace: apps}}
- apply:
    clusters: edge
    manifest: |
      {apiVersion: v1, kind: ConfigMap, metadata: {name: red, namespace: teams, labels: {}}, data: {}}
- settle
- expect:
  - object: {clusters: edge, kind: ServiceAccount, namespace: apps, name: red-edge}
  - object: {kind: ConfigMap, name: plain, match: {data: {v: '{{ .Resource }}'}}}
  - object: {clusters: management, kind: ClusterProfile, name: of-red, match: {spec: {policyRefs: [{name: plain, namespace: default}]}}}
