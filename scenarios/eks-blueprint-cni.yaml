# The cluster starts on the AWS VPC CNI, which goes only when every add-on is deployed. Here one of them
# fails at first, so both CNIs run until that is mended. Nothing brings the AWS VPC CNI back: a blueprint
# without a CNI then takes the pod network down.
version: 1
name: eks-blueprint-cni
description: A blueprint's Calico replaces the AWS VPC CNI once provisioning is complete.
charts:
  - name: web
    workloads: [{kind: Deployment, replicas: 2}]
    failsToApply: [1.0.0]
manifests: [manifests/eks/calico.yaml, manifests/eks/storefront.yaml]
invariants:
  - order:
      first: {pods: {workload: web, ready: 2}}
      then: {object: {kind: DaemonSet, namespace: kube-system, name: aws-node, absent: true}}
    from: 0
steps:
  - settle
  - expect:
      - summary: {profile: retail/web, status: Failed}
      - pods: {workload: calico-node, ready: 3}
      - pods: {workload: aws-node, ready: 3}
  - patch: {kind: Cluster, name: storefront, merge: {spec: {blueprintConfig: {version: v2}}}}
  - settle
  - expect:
      - release: {name: apps/web, version: 1.0.1, status: deployed}
      - object: {kind: DaemonSet, namespace: kube-system, name: aws-node, absent: true}
      - nodes: {ready: true}
  - patch: {kind: Cluster, name: storefront, merge: {spec: {blueprintConfig: {name: minimal, version: null}}}}
  - settle
  - expect:
      - release: {name: tigera-operator/calico, absent: true}
      - release: {name: apps/web, absent: true}
      - nodes: {ready: false}
