# Version v1 of the add-on has no values file, so it is refused and the cluster keeps the AWS VPC CNI.
version: 1
name: eks-calico-values
description: A Calico add-on is deployed on EKS only with its three mandatory values.
manifests: [manifests/eks/cluster.yaml, manifests/eks/calico-no-values.yaml, manifests/eks/calico.yaml]
invariants:
  - maxDowntime: {network: 0s}
steps:
  - patch: {kind: Cluster, name: shop, merge: {spec: {blueprint: calico, blueprintversion: v1}}}
  - settle
  - expect:
      - summary: {profile: retail/calico.v1.refused, status: Failed, message: "installation.kubernetesProvider: EKS"}
      - release: {name: tigera-operator/calico, absent: true}
      - pods: {workload: aws-node, ready: 3}
  - patch: {kind: Cluster, name: shop, merge: {spec: {blueprint: calico, blueprintversion: v2}}}
  - settle
  - expect:
      - summary: {profile: retail/calico.v1.refused, absent: true}
      - release: {name: tigera-operator/calico, values: {installation: {calicoNetwork: {bgp: Disabled}}}}
      - object: {kind: DaemonSet, namespace: kube-system, name: aws-node, absent: true}
  - delete: {kind: Cluster, namespace: retail, name: shop}
  - settle
  - expect:
      - object: {clusters: management, kind: SveltosCluster, namespace: retail, name: shop, absent: true}
      - summary: {clusters: shop, profile: retail/calico, absent: true}
