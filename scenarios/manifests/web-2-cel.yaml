# The next version, with a CEL rule that its Deployment must meet.
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: web
spec:
  clusterSelector:
    matchLabels: {env: prod}
  helmCharts:
    - repositoryURL: https://charts.example.com
      repositoryName: demo
      chartName: demo/web
      chartVersion: 2.0.0
      releaseName: web
      releaseNamespace: apps
  validateHealths:
    - name: available
      featureID: Helm
      group: apps
      version: v1
      kind: Deployment
      namespace: apps
      evaluateCEL:
        - name: all-replicas
          rule: resource.status.availableReplicas == resource.spec.replicas
