# A cluster that runs PostgreSQL belongs on the next track, and the web Deployment must be whole.
apiVersion: lib.projectsveltos.io/v1beta1
kind: Classifier
metadata:
  name: runs-postgresql
spec:
  classifierLabels: [{key: track, value: next}]
  deployedResourceConstraint:
    resourceSelectors:
      - group: apps
        version: v1
        kind: StatefulSet
        labelFilters: [{key: app, operation: Equal, value: postgresql}]
---
apiVersion: lib.projectsveltos.io/v1beta1
kind: HealthCheck
metadata:
  name: replicas
spec:
  resourceSelectors:
    - {group: apps, version: v1, kind: Deployment, namespace: apps, name: web}
  evaluateHealth: |
    function evaluate()
      local web = resources[1]
      if web == nil then return {} end
      if web.status.unavailableReplicas then
        return {resources = {{resource = web, status = "Degraded", message = "a replica is unavailable"}}}
      end
      return {resources = {{resource = web, status = "Healthy"}}}
    end
---
apiVersion: lib.projectsveltos.io/v1beta1
kind: ClusterHealthCheck
metadata:
  name: production
spec:
  clusterSelector:
    matchLabels: {env: prod}
  livenessChecks:
    - name: web
      type: HealthCheck
      livenessSourceRef: {apiVersion: lib.projectsveltos.io/v1beta1, kind: HealthCheck, name: replicas}
  notifications: [{name: events, type: KubernetesEvent}]
