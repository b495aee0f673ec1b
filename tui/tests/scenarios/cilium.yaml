# Two versions of one Cilium release, chosen by the `cni` label, and an add-on that needs neither.
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata: {name: cilium-1197}
spec:
  clusterSelector:
    matchLabels: {cni: cilium1197}
  helmCharts:
    - {repositoryURL: "https://helm.cilium.io/", repositoryName: cilium, chartName: cilium/cilium,
       chartVersion: 1.19.7, releaseName: cilium, releaseNamespace: kube-system}
---
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata: {name: cilium-1198}
spec:
  clusterSelector:
    matchLabels: {cni: cilium1198}
  transitionFrom: [cilium-1197]
  maxUpdate: 10%
  helmCharts:
    - {repositoryURL: "https://helm.cilium.io/", repositoryName: cilium, chartName: cilium/cilium,
       chartVersion: 1.19.8, releaseName: cilium, releaseNamespace: kube-system, options: {wait: true}}
---
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata: {name: registry-login}
spec:
  clusterSelector:
    matchLabels: {env: prod}
  policyRefs:
    - {kind: Secret, namespace: default, name: registry-login}
---
apiVersion: v1
kind: Secret
metadata: {name: registry-login, namespace: default}
type: addons.projectsveltos.io/cluster-profile
stringData:
  login.yaml: |
    apiVersion: v1
    kind: Secret
    metadata: {name: login, namespace: default}
    stringData: {password: hunter2}
