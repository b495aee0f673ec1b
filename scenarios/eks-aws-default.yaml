# A Rafay Cluster with no cniprovider keeps the AWS VPC CNI. Its nodes are those of all its node groups.
version: 1
name: eks-aws-default
description: An EKS cluster runs the AWS VPC CNI unless it asks for another.
fleet:
  - {name: generated, distro: eks, nodes: 2}
manifests: [manifests/eks/cluster.yaml]
steps:
  - settle
  - expect:
      - pods: {clusters: generated, workload: aws-node, ready: 2}
      - pods: {clusters: retail/shop, workload: aws-node, ready: 3}
      - nodes: {ready: true}
      - object:
          {clusters: management, kind: SveltosCluster, namespace: retail, name: shop, match: {status: {version: v1.33.0-eks-1}}}
  - delete: {kind: Cluster, namespace: retail, name: shop}
  - settle
  - expect:
      - object: {clusters: management, kind: SveltosCluster, namespace: retail, name: shop, absent: true}
