kind: Cluster
metadata: {name: shop, project: retail}
spec: {type: eks, blueprint: calico, blueprintversion: v2}
---
apiVersion: rafay.io/v1alpha5
kind: ClusterConfig
metadata: {name: shop, version: "1.34"}
nodeGroups: [{name: general, desiredCapacity: 1}]
