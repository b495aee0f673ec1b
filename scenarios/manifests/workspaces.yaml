# A login makes a namespace for the user, and a logout removes it.
apiVersion: lib.projectsveltos.io/v1beta1
kind: EventSource
metadata:
  name: sessions
spec:
  messagingMatchCriteria:
    - {subject: "^users$", cloudEventSource: "^auth"}
---
apiVersion: lib.projectsveltos.io/v1beta1
kind: EventTrigger
metadata:
  name: workspaces
spec:
  sourceClusterSelector:
    matchLabels: {env: prod}
  eventSourceName: sessions
  oneForEvent: true
  cloudEventAction: '{{ if eq .CloudEvent.type "logout" }}Delete{{ else }}Create{{ end }}'
  policyRefs: [{kind: ConfigMap, namespace: default, name: workspace}]
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: workspace
  namespace: default
  annotations: {projectsveltos.io/instantiate: ok}
data:
  namespace.yaml: |
    apiVersion: v1
    kind: Namespace
    metadata:
      name: {{ .CloudEvent.subject }}
      labels: {team: {{ .CloudEvent.data.team }} }
