# The chart is uninstalled only once the cluster says that its backup is done.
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
      chartVersion: 1.0.0
      releaseName: web
      releaseNamespace: apps
  preDeleteChecks:
    - name: backed-up
      featureID: Helm
      group: ""
      version: v1
      kind: ConfigMap
      namespace: ops
      evaluateCEL:
        - name: backed-up
          rule: resource.data.state == "done"
