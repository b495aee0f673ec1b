apiVersion: infra.k8smgmt.io/v3
kind: Cluster
metadata: {name: storefront, project: retail}
spec:
  type: aws-eks
  blueprintConfig: {name: storefront, version: v1}
  config:
    managedNodeGroups: [{name: general, desiredCapacity: 3}]
---
apiVersion: infra.k8smgmt.io/v3
kind: Addon
metadata: {name: web, project: retail}
spec:
  version: v1
  namespace: apps
  artifact:
    type: Helm
    artifact: {repository: demo, chartName: web, chartVersion: 1.0.0}
---
apiVersion: infra.k8smgmt.io/v3
kind: Blueprint
metadata: {name: storefront, project: retail}
spec:
  version: v1
  base: {name: calico, version: v2}
  customAddons: [{name: web, version: v1, dependsOn: [calico]}]
---
apiVersion: infra.k8smgmt.io/v3
kind: Addon
metadata: {name: web, project: retail}
spec:
  version: v2
  namespace: apps
  artifact:
    type: Helm
    artifact: {repository: demo, chartName: web, chartVersion: 1.0.1}
---
apiVersion: infra.k8smgmt.io/v3
kind: Blueprint
metadata: {name: storefront, project: retail}
spec:
  version: v2
  base: {name: calico, version: v2}
  customAddons: [{name: web, version: v2, dependsOn: [calico]}]
