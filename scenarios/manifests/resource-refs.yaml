# One reference has a namespace. The other has none, so it is looked up in that of each cluster.
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: logging
spec:
  clusterSelector:
    matchLabels: {env: prod}
  templateResourceRefs:
    - identifier: Collector
      resource: {apiVersion: v1, kind: ConfigMap, namespace: default, name: collector}
    - identifier: Site
      resource: {apiVersion: v1, kind: ConfigMap, name: site}
  policyRefs:
    - {kind: ConfigMap, namespace: default, name: logging}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: logging
  namespace: default
  annotations: {projectsveltos.io/template: "true"}
data:
  content.yaml: |
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: logging, namespace: apps}
    data:
      endpoint: {{ (index .MgmtResources "Collector").data.host }}
      site: {{ (getResource "Site").data.city }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: collector, namespace: default}
data: {host: logs.example.com}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: site, namespace: west}
data: {city: Porto}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: site, namespace: east}
data: {city: Riga}
