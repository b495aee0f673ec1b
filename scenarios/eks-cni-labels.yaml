# Version v1 of the add-on lacks rafay.cni.name. It installs like any other add-on, and two CNIs run.
version: 1
name: eks-cni-labels
description: An add-on replaces the AWS VPC CNI only if it has both CNI labels.
manifests: [manifests/eks/cluster.yaml, manifests/eks/calico-one-label.yaml, manifests/eks/calico.yaml]
invariants:
  - maxDowntime: {network: 0s}
steps:
  - patch: {kind: Cluster, name: shop, merge: {spec: {blueprint: calico, blueprintversion: v1}}}
  - settle
  - expect:
      - pods: {workload: calico-node, ready: 3}
      - pods: {workload: aws-node, ready: 3}
  - patch: {kind: Cluster, name: shop, merge: {spec: {blueprint: calico, blueprintversion: v2}}}
  - settle
  - expect:
      - pods: {workload: calico-node, ready: 3}
      - object: {kind: DaemonSet, namespace: kube-system, name: aws-node, absent: true}
  - delete: {kind: Cluster, namespace: retail, name: shop}
  - settle
  - expect:
      - object: {clusters: management, kind: SveltosCluster, namespace: retail, name: shop, absent: true}
      - summary: {clusters: shop, profile: retail/calico, absent: true}
