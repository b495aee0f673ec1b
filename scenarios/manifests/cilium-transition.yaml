# Two versions of one Cilium release, chosen by the `cni` label. The newer replaces the older.
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: cilium-cni-1197-staging
spec:
  clusterSelector:
    matchLabels: {env: staging, cni: cilium1197}
  helmCharts:
    - repositoryURL: https://helm.cilium.io/
      repositoryName: cilium
      chartName: cilium/cilium
      chartVersion: 1.19.7
      releaseName: cilium
      releaseNamespace: kube-system
      values: |
        k8sServiceHost: api.edge.example
        k8sServicePort: 6443
        kubeProxyReplacement: true
---
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: cilium-cni-1198-staging
spec:
  clusterSelector:
    matchLabels: {env: staging, cni: cilium1198}
  transitionFrom: [cilium-cni-1197-staging]
  helmCharts:
    - repositoryURL: https://helm.cilium.io/
      repositoryName: cilium
      chartName: cilium/cilium
      chartVersion: 1.19.8
      releaseName: cilium
      releaseNamespace: kube-system
      values: |
        k8sServiceHost: api.edge.example
        k8sServicePort: 6443
        kubeProxyReplacement: true
