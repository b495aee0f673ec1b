description: Names, labels, Lua or CEL, and the script over all, decide what matches.
fleet: [{name: edge, labels: {env: prod}}]
steps:
- apply:
    manifest: |
      apiVersion: lib.projectsveltos.io/v1beta1
      kind: EventSource
      metadata: {name: teams}
      spec:
        resourceSelectors:
        - {group: '', version: v1, kind: ConfigMap, name: named}
        - {group: example.com, version: v1, kind: NotServed}
        - group: ''
          version: v1
          kind: ConfigMap
          namespace: teams
          labelFilters: [{key: skip, operation: DoesNotHave}]
          selector: {matchExpressions: [{key: tier, operator: NotIn, values: [test]}]}
          evaluate: 'function evaluate() return {matching = obj.data.by == "lua"} end'
          evaluateCEL: [{name: broken, rule: resource.missing.field}, {name: cel, rule: 'resource.data.by == "cel"'}]
        aggregatedSelection: |
          function evaluate()
            local kept = {}
            for _, resource in ipairs(resources) do
              if resource.metadata.name ~= "dropped" then table.insert(kept, resource) end
            end
            return {resources = kept}
          end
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
      {apiVersion: v1, kind: ConfigMap, metadata: {name: named, namespace: other, labels: {}}, data: {}}
      ---
      {apiVersion: v1, kind: ConfigMap, metadata: {name: lua, namespace: teams, labels: {}}, data: {by: lua}}
      ---
      {apiVersion: v1, kind: ConfigMap, metadata: {name: cel, namespace: teams, labels: {}}, data: {by: cel}}
      ---
      {apiVersion: v1, kind: ConfigMap, metadata: {name: neither, namespace: teams, labels: {}}, data: {by: none}}
      ---
      {apiVersion: v1, kind: ConfigMap, metadata: {name: dropped, namespace: teams, labels: {}}, data: {by: lua}}
      ---
      {apiVersion: v1, kind: ConfigMap, metadata: {name: skipped, namespace: teams, labels: {skip: it}}, data: {by: lua}}
      ---
      {apiVersion: v1, kind: ConfigMap, metadata: {name: testing, namespace: teams, labels: {tier: test}}, data: {by: lua}}
      ---
      {apiVersion: v1, kind: ConfigMap, metadata: {name: elsewhere, namespace: other, labels: {}}, data: {by: lua}}
- settle
- expect:
  - cel: {clusters: management, kind: EventReport, rule: 'resource.spec.matchingResources.map(r, r.name) == ["named", "cel", "lua"]'}
