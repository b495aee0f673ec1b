# A newer version of one of the releases in baseline.yaml, for clusters that opt in.
apiVersion: config.projectsveltos.io/v1alpha1
kind: ClusterProfile
metadata:
  name: certs-trial
spec:
  clusterSelector: trial=certs
  helmCharts:
    - repositoryURL: https://charts.jetstack.io
      repositoryName: jetstack
      chartName: jetstack/cert-manager
      chartVersion: v1.21.1
      releaseName: cert-manager
      releaseNamespace: cert-manager
