# The path is a template, so a label picks the folder that is built.
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: proxy
spec:
  clusterSelector:
    matchLabels: {app: proxy}
  kustomizationRefs:
    - kind: GitRepository
      namespace: flux-system
      name: overlays
      path: "{{ .Cluster.metadata.labels.overlay }}"
