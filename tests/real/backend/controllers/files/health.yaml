apiVersion: lib.projectsveltos.io/v1beta1
kind: HealthCheck
metadata: {name: available}
spec:
  resourceSelectors: [{group: apps, version: v1, kind: Deployment, namespace: watched}]
  evaluateHealth: |
    function evaluate()
      for _, deployment in ipairs(resources) do
        if deployment.status.availableReplicas == nil then
          return {resources = {{resource = deployment, status = "Degraded"}}}
        end
      end
      return {}
    end
---
apiVersion: lib.projectsveltos.io/v1beta1
kind: ClusterHealthCheck
metadata: {name: watched}
spec:
  clusterSelector: {matchLabels: {env: prod}}
  livenessChecks:
    - name: available
      type: HealthCheck
      livenessSourceRef: {apiVersion: lib.projectsveltos.io/v1beta1, kind: HealthCheck, name: available}
  notifications: [{name: events, type: KubernetesEvent}]
