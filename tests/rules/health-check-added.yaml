description: A liveness check that is added is evaluated once its report is in, and not as failing before.
fleet: [{name: edge, labels: {env: prod}}]
invariants: [never: {notification: {passing: false}}]
steps:
- apply:
    manifest: |
      apiVersion: lib.projectsveltos.io/v1beta1
      kind: ClusterHealthCheck
      metadata: {name: all}
      spec:
        clusterSelector: {matchLabels: {env: prod}}
        livenessChecks: [{name: addons, type: Addons}]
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
              table.insert(all, {resource = it, status = "Healthy"})
            end
            if #all == 0 then return {} end
            return {resources = all}
          end
- settle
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
- settle
- expect:
  - notification: {passing: true, count: 2}
