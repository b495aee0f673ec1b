# The annotation makes the content of the ConfigMap a template.
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: cluster-facts
spec:
  clusterSelector:
    matchLabels: {provisioner: capi}
  policyRefs:
    - {kind: ConfigMap, namespace: default, name: cluster-facts}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: cluster-facts
  namespace: default
  annotations: {projectsveltos.io/template: "true"}
data:
  content.yaml: |
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: facts, namespace: apps}
    data:
      cluster: {{ .Cluster.metadata.name | upper }}
      region: {{ .InfrastructureProvider.spec.region }}
      kubernetes: {{ .KubeadmControlPlane.spec.version | trimPrefix "v" | quote }}
