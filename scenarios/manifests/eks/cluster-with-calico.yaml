kind: Cluster
metadata: {name: depot, project: retail}
spec:
  type: eks
  blueprint: minimal
  cniprovider: Calico-v3.29.1
---
apiVersion: rafay.io/v1alpha5
kind: ClusterConfig
metadata: {name: depot, region: eu-west-1, version: "1.33"}
nodeGroups:
  - {name: general, instanceType: m6i.large, desiredCapacity: 2}
