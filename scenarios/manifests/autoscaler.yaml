# The profile reads a Secret that it creates itself, so the reference has to be optional. Otherwise
# Sveltos would wait for the Secret and never create it.
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: autoscaler
spec:
  clusterSelector:
    matchLabels: {provisioner: capi}
  templateResourceRefs:
    - identifier: Token
      resource: {apiVersion: v1, kind: Secret, name: "{{ .Cluster.metadata.name }}-scaler-token"}
      optional: true
  policyRefs:
    - {kind: ConfigMap, namespace: default, name: scaler-identity, deploymentType: Local}
    - {kind: ConfigMap, namespace: default, name: scaler-access, deploymentType: Remote}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: scaler-identity
  namespace: default
  annotations: {projectsveltos.io/template: "true"}
data:
  content.yaml: |
    {{- $account := printf "%s-scaler" .Cluster.metadata.name }}
    apiVersion: v1
    kind: ServiceAccount
    metadata:
      name: {{ $account }}
      namespace: {{ .Cluster.metadata.namespace }}
    ---
    apiVersion: v1
    kind: Secret
    type: kubernetes.io/service-account-token
    metadata:
      name: {{ $account }}-token
      namespace: {{ .Cluster.metadata.namespace }}
      annotations:
        kubernetes.io/service-account.name: {{ $account }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: scaler-access
  namespace: default
  annotations: {projectsveltos.io/template: "true"}
data:
  content.yaml: |
    {{- $issued := (index .MgmtResources "Token").data }}
    apiVersion: v1
    kind: Secret
    metadata: {name: management-access, namespace: kube-system}
    data:
      bearer: {{ $issued.token }}
      authority: {{ index $issued "ca.crt" }}
