apiVersion: lib.projectsveltos.io/v1beta1
kind: HealthCheck
metadata:
  name: no-crashes
spec:
  resourceSelectors:
    - {group: "", version: v1, kind: Pod, namespace: apps}
  evaluateHealth: |
    function evaluate()
      local found = {}
      for _, pod in ipairs(resources) do
        for _, container in ipairs(pod.status.containerStatuses or {}) do
          if container.state.waiting and container.state.waiting.reason == "CrashLoopBackOff" then
            table.insert(found, {resource = pod, status = "Degraded", message = container.name .. " crashes"})
          end
        end
      end
      -- Sveltos cannot read an empty table as a list.
      if #found == 0 then return {} end
      return {resources = found}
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
    - name: pods
      type: HealthCheck
      livenessSourceRef: {apiVersion: lib.projectsveltos.io/v1beta1, kind: HealthCheck, name: no-crashes}
  notifications:
    - {name: events, type: KubernetesEvent}
    - name: on-call
      type: Slack
      notificationRef: {apiVersion: v1, kind: Secret, namespace: default, name: slack}
---
apiVersion: v1
kind: Secret
metadata: {name: slack, namespace: default}
type: addons.projectsveltos.io/cluster-profile
stringData: {SLACK_TOKEN: stand-in, SLACK_CHANNEL_ID: stand-in}
