apiVersion: infra.k8smgmt.io/v3
kind: Addon
metadata:
  name: calico
  project: retail
  labels: {rafay.type: cni}
spec:
  version: v1
  namespace: tigera-operator
  artifact:
    type: Helm
    artifact:
      chartPath: {name: "file://tigera-operator-v3.29.1.tgz"}
      valuesPaths: [{name: "file://calico-values.yaml"}]
---
apiVersion: infra.k8smgmt.io/v3
kind: Blueprint
metadata: {name: calico, project: retail}
spec:
  version: v1
  base: {name: minimal}
  customAddons: [{name: calico, version: v1}]
