# Two versions of one Cilium release, chosen by the `cni` label, without transitionFrom.
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: cilium-old
spec:
  clusterSelector:
    matchLabels: {cni: old}
  helmCharts:
    - repositoryURL: https://helm.cilium.io/
      repositoryName: cilium
      chartName: cilium/cilium
      chartVersion: 1.19.7
      releaseName: cilium
      releaseNamespace: kube-system
---
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: cilium-new
spec:
  clusterSelector:
    matchLabels: {cni: new}
  helmCharts:
    - repositoryURL: https://helm.cilium.io/
      repositoryName: cilium
      chartName: cilium/cilium
      chartVersion: 1.19.8
      releaseName: cilium
      releaseNamespace: kube-system
