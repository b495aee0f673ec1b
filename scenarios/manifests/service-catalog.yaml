# The exposed Services of each production cluster are listed in a ConfigMap on the hub.
apiVersion: lib.projectsveltos.io/v1beta1
kind: EventSource
metadata:
  name: exposed-services
spec:
  resourceSelectors:
    - group: ""
      version: v1
      kind: Service
      evaluateCEL:
        - {name: exposed, rule: 'resource.metadata.labels.expose == "true"'}
---
apiVersion: lib.projectsveltos.io/v1beta1
kind: EventTrigger
metadata:
  name: catalog
spec:
  sourceClusterSelector:
    matchLabels: {env: prod}
  destinationClusterSelector:
    matchLabels: {role: hub}
  eventSourceName: exposed-services
  profileNameFormat: "catalog-{{ .Cluster.metadata.name }}"
  configMapGenerator:
    - {namespace: default, name: catalog, nameFormat: "catalog-{{ .Cluster.metadata.name }}"}
  policyRefs:
    - {kind: ConfigMap, namespace: projectsveltos, name: "catalog-{{ .Cluster.metadata.name }}"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: catalog, namespace: default}
data:
  catalog.yaml: |
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: "{{ .Cluster.metadata.name }}", namespace: catalog}
    data:
      services: "{{ range .MatchingResources }}{{ .Namespace }}/{{ .Name }};{{ end }}"
