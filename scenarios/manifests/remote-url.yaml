# The profile deploys a manifest from a web server.
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: proxy
spec:
  clusterSelector:
    matchLabels: {env: prod}
  policyRefs:
    - remoteURL: {url: "https://downloads.example.com/proxy.yaml"}
