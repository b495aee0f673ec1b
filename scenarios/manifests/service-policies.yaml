# Each Service with the label expose=true gets a NetworkPolicy that opens its ports.
apiVersion: lib.projectsveltos.io/v1beta1
kind: EventSource
metadata:
  name: exposed-services
spec:
  collectResources: true
  resourceSelectors:
    - group: ""
      version: v1
      kind: Service
      labelFilters: [{key: expose, operation: Equal, value: "true"}]
---
apiVersion: lib.projectsveltos.io/v1beta1
kind: EventTrigger
metadata:
  name: open-ports
spec:
  sourceClusterSelector:
    matchLabels: {env: prod}
  eventSourceName: exposed-services
  oneForEvent: true
  policyRefs: [{kind: ConfigMap, namespace: default, name: open-ports}]
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: open-ports
  namespace: default
  annotations: {projectsveltos.io/instantiate: ok}
data:
  policy.yaml: |
    apiVersion: networking.k8s.io/v1
    kind: NetworkPolicy
    metadata:
      name: open-{{ .Resource.metadata.name }}
      namespace: {{ .Resource.metadata.namespace }}
    spec:
      podSelector:
        matchLabels: {{ toJson .Resource.spec.selector }}
      ingress:
        - ports:
          {{- range .Resource.spec.ports }}
            - port: {{ .port }}
          {{- end }}
