kind: Cluster
metadata: {name: shop, project: retail}
spec:
  type: eks
  blueprint: minimal
  cloudprovider: retail-account
---
apiVersion: rafay.io/v1alpha5
kind: ClusterConfig
metadata: {name: shop, region: eu-west-1, version: "1.33"}
nodeGroups:
  - {name: general, instanceType: m6i.large, desiredCapacity: 2, minSize: 2, maxSize: 4}
managedNodeGroups:
  - {name: batch, instanceType: c6i.large, desiredCapacity: 1}
