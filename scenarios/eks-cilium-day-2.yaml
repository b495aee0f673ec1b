# Day 2 begins when a cluster that exists is given another blueprint, or another version of it.
version: 1
name: eks-cilium-day-2
description: Cilium is refused in the blueprint that creates a cluster, and accepted later.
manifests: [manifests/eks/cluster.yaml, manifests/eks/cilium-v1.yaml, manifests/eks/calico.yaml]
invariants:
  - maxDowntime: {network: 0s}
steps:
  # No time has passed, so this is the blueprint that the cluster is created with.
  - patch: {kind: Cluster, name: shop, merge: {spec: {blueprint: cilium, blueprintversion: v1}}}
  - settle
  - expect:
      - summary: {profile: retail/cilium.v1.refused, status: Failed, message: only on day 2}
      - release: {name: kube-system/cilium, absent: true}
      - pods: {workload: aws-node, ready: 3}
  - patch: {kind: Cluster, name: shop, merge: {spec: {blueprint: minimal, blueprintversion: null}}}
  - settle
  - patch: {kind: Cluster, name: shop, merge: {spec: {blueprint: cilium, blueprintversion: v1}}}
  - settle
  - expect:
      - pods: {workload: cilium, ready: 3}
      - object: {kind: DaemonSet, namespace: kube-system, name: aws-node, absent: true}
  # Cilium goes in its turn, once Calico runs on every node.
  - patch: {kind: Cluster, name: shop, merge: {spec: {blueprint: calico, blueprintversion: v2}}}
  - settle
  - expect:
      - pods: {workload: calico-node, ready: 3}
      - release: {name: kube-system/cilium, absent: true}
