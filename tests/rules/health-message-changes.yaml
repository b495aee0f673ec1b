description: A failing check notifies again when its message changes, and not otherwise.
fleet: [{name: edge, labels: {env: prod}}]
steps:
- apply:
    manifest: |
      apiVersion: lib.projectsveltos.io/v1beta1
      kind: ClusterHealthCheck
      metadata: {name: all}
      spec:
        clusterSelector: {matchLabels: {env: prod}}
        livenessChecks: 
        - name: teams
          type: HealthCheck
          livenessSourceRef: {apiVersion: lib.projectsveltos.io/v1beta1, kind: HealthCheck, name: teams}
        notifications: [{name: events, type: KubernetesEvent}]
      ---
      apiVersion: lib.projectsveltos.io/v1beta1
      kind: HealthCheck
      metadata: {name: teams}
      spec:
        resourceSelectors: [{group: '', version: v1, kind: ConfigMap, namespace: teams}]
        evaluateHealth: |
          function evaluate()
            local all = {}
            for _, it in ipairs(resources) do
              table.insert(all, {resource = it, status = it.data.state, message = it.data.why, ignore = it.data.skip ~= nil})
            end
            if #all == 0 then return {} end
            return {resources = all}
          end
- settle
- apply:
    clusters: edge
    manifest: |
      {apiVersion: v1, kind: ConfigMap, metadata: {name: red, namespace: teams, labels: {}}, data: {state: Progressing, why: first}}
- settle
- apply:
    clusters: edge
    manifest: |
      {apiVersion: v1, kind: ConfigMap, metadata: {name: blue, namespace: teams, labels: {}}, data: {state: Healthy}}
      ---
      {apiVersion: v1, kind: ConfigMap, metadata: {name: green, namespace: teams, labels: {}}, data: {state: Degraded, skip: it}}
- settle
- expect:
  - notification: {passing: false, count: 1}
- apply:
    clusters: edge
    manifest: |
      {apiVersion: v1, kind: ConfigMap, metadata: {name: red, namespace: teams, labels: {}}, data: {why: second}}
- settle
- expect:
  - notification: {passing: false, count: 2}
  - notification: {message: 'ConfigMap: teams/red status is Progressing'}
  - notification: {message: second}
