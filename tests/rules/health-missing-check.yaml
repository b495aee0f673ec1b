description: Nothing is evaluated while the HealthCheck is missing or the cluster is paused.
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
- settle
- expect:
  - notification: {absent: true}
- patch: {kind: SveltosCluster, name: edge, merge: {spec: {paused: true}}}
- apply:
    manifest: |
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
- expect:
  - notification: {absent: true}
- patch: {kind: SveltosCluster, name: edge, merge: {spec: {paused: false}}}
- settle
- expect:
  - notification: {passing: true, count: 1}
  - notification: {count: 1}
