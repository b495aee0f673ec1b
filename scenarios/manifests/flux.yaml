# The profile deploys one folder of a Git repository that Flux fetches.
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: platform
spec:
  clusterSelector:
    matchLabels: {env: prod}
  policyRefs:
    - {kind: GitRepository, namespace: flux-system, name: platform, path: apps}
