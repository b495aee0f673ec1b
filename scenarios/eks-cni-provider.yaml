# cniprovider installs a CNI outside any blueprint, and counts only when the cluster is created.
version: 1
name: eks-cni-provider
description: An EKS cluster created with cniprovider Calico ends up with Calico alone.
manifests: [manifests/eks/cluster-with-calico.yaml]
invariants:
  - maxDowntime: {network: 0s}
steps:
  - settle
  - expect:
      - release: {name: tigera-operator/calico, version: 3.29.1, status: deployed}
      - pods: {workload: calico-node, ready: 2}
      - object: {kind: DaemonSet, namespace: kube-system, name: aws-node, absent: true}
  - delete: {kind: Cluster, namespace: retail, name: depot}
  - settle
  - expect:
      - object: {clusters: management, kind: SveltosCluster, namespace: retail, name: depot, absent: true}
      - summary: {clusters: depot, profile: retail/calico, absent: true}
