apiVersion: infra.k8smgmt.io/v3
kind: Addon
metadata:
  name: cilium
  project: retail
  labels: {rafay.type: cni, rafay.cni.name: cilium}
spec:
  version: v1
  namespace: kube-system
  artifact:
    type: Helm
    artifact:
      chartPath: {name: "file://cilium-1.19.6.tgz"}
      valuesPaths: [{name: "file://cilium-v1-values.yaml"}]
---
apiVersion: infra.k8smgmt.io/v3
kind: Blueprint
metadata: {name: cilium, project: retail}
spec:
  version: v1
  base: {name: minimal}
  customAddons: [{name: cilium, version: v1}]
