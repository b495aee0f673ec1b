# From the AWS VPC CNI to a blueprint's Calico, to Cilium on day 2, to new values, and to no CNI.
manifests: [files/eks-cluster.yaml, ../../../../scenarios/manifests/eks/calico.yaml, ../../../../scenarios/manifests/eks/cilium-v1.yaml, ../../../../scenarios/manifests/eks/cilium-v2.yaml]
invariants:
  - order:
      first: {pods: {workload: calico-node, ready: 1}}
      then: {object: {kind: DaemonSet, namespace: kube-system, name: aws-node, absent: true}}
steps:
  - eventually:
      within: 3m
      checks: [object: {kind: DaemonSet, namespace: kube-system, name: aws-node, absent: true}]
  - patch: {kind: Cluster, name: shop, merge: {spec: {blueprint: cilium, blueprintversion: v1}}}
  - eventually:
      within: 3m
      checks: [pods: {workload: cilium, ready: 1}, release: {name: tigera-operator/calico, absent: true}]
  - patch: {kind: Cluster, name: shop, merge: {spec: {blueprintversion: v2}}}
  - eventually:
      within: 3m
      checks: [release: {name: kube-system/cilium, status: deployed, values: {serviceAccounts: {ui: {automount: false}}}}]
  - patch: {kind: Cluster, name: shop, merge: {spec: {blueprint: minimal, blueprintversion: null}}}
  - eventually:
      within: 3m
      checks: [release: {name: kube-system/cilium, absent: true}, summary: {profile: retail/cilium, absent: true}]
  - settle: {stuck: [network]}
