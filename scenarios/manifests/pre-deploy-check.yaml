# The chart is installed only once the cluster says that its database is migrated.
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
  preDeployChecks:
    - name: migrated
      featureID: Helm
      group: ""
      version: v1
      kind: ConfigMap
      namespace: ops
      evaluateCEL:
        - name: migrated
          rule: resource.data.schema == "current"
