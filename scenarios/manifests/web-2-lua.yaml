# The next version, one cluster at a time. A cluster is done when all its pods are new and
# available.
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: web
spec:
  clusterSelector:
    matchLabels: {env: prod}
  maxUpdate: 1
  helmCharts:
    - repositoryURL: https://charts.example.com
      repositoryName: demo
      chartName: demo/web
      chartVersion: 2.0.0
      releaseName: web
      releaseNamespace: apps
  validateHealths:
    - name: rolled-out
      featureID: Helm
      group: apps
      version: v1
      kind: Deployment
      namespace: apps
      script: |
        function evaluate()
          local wanted, status = obj.spec.replicas, obj.status
          local done = status.replicas == wanted
            and status.updatedReplicas == wanted
            and status.availableReplicas == wanted
          return {healthy = done, message = "the rollout has not finished"}
        end
