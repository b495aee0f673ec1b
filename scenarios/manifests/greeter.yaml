# The values are in a ConfigMap, so that a step can edit them.
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: greeter
spec:
  clusterSelector:
    matchLabels: {env: prod}
  helmCharts:
    - repositoryURL: https://charts.example.com
      repositoryName: demo
      chartName: demo/greeter
      chartVersion: 1.0.0
      releaseName: greeter
      releaseNamespace: apps
      valuesFrom:
        - {kind: ConfigMap, namespace: default, name: greeter-values}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: greeter-values
  namespace: default
data:
  values.yaml: |
    greeting: hello
