description: A script that reads the clock is run again for as long as it asks.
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
              table.insert(all, {resource = it, status = os.time() < 1767225900 and "Progressing" or "Healthy", reEvaluate = os.time() < 1767225900})
            end
            if #all == 0 then return {} end
            return {resources = all}
          end
- apply:
    clusters: edge
    manifest: |
      {apiVersion: v1, kind: ConfigMap, metadata: {name: red, namespace: teams, labels: {}}, data: {}}
- wait: 4m
- expect:
  - notification: {passing: false}
- settle
- expect:
  - notification: {passing: true}
