# A raw Deployment and a chart, with one patch of each kind.
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: apps
spec:
  clusterSelector:
    matchLabels: {env: prod}
  policyRefs:
    - {kind: ConfigMap, namespace: default, name: proxy}
  helmCharts:
    - repositoryURL: https://charts.example.com
      repositoryName: demo
      chartName: demo/web
      chartVersion: 1.0.0
      releaseName: web
      releaseNamespace: apps
  extraLabels: {team: platform}
  patches:
    - target: {kind: Deployment, name: web}
      patch: |
        - {op: replace, path: /spec/replicas, value: 4}
    - target: {kind: Deployment, name: proxy}
      patch: |
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: proxy}
        spec:
          template:
            spec:
              containers:
                - name: proxy
                  env: [{name: SITE, value: "{{ .Cluster.metadata.name }}"}]
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: proxy
  namespace: default
data:
  content.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: proxy, namespace: apps}
    spec:
      replicas: 2
      selector:
        matchLabels: {app: proxy}
      template:
        metadata:
          labels: {app: proxy}
        spec:
          containers:
            - {name: proxy, image: "registry.example.com/proxy:1.0"}
