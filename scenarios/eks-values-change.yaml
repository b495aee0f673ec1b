# Published versions cannot change, so new values take a new add-on version and a new blueprint version.
# Publishing them does nothing until the cluster names the new blueprint version.
version: 1
name: eks-values-change
description: New Cilium values reach a cluster through a new add-on and blueprint version.
manifests: [manifests/eks/cluster.yaml, manifests/eks/cilium-v1.yaml]
invariants:
  - noUninstall: {release: kube-system/cilium}
  - maxDowntime: {network: 0s}
steps:
  - settle
  - patch: {kind: Cluster, name: shop, merge: {spec: {blueprint: cilium, blueprintversion: v1}}}
  - settle
  - apply: manifests/eks/cilium-v2.yaml
  - settle
  - expect:
      - release: {name: kube-system/cilium, values: {serviceAccounts: {ui: {automount: true}}}}
  - patch: {kind: Cluster, name: shop, merge: {spec: {blueprint: cilium, blueprintversion: v2}}}
  - settle
  - expect:
      - release:
          {name: kube-system/cilium, status: deployed, values: {serviceAccounts: {ui: {automount: false}}, debug: null}}
  # Going back is an upgrade in place too, after which the version can be deleted.
  - patch: {kind: Cluster, name: shop, merge: {spec: {blueprint: cilium, blueprintversion: v1}}}
  - settle
  - delete: {kind: Blueprint, name: cilium.v2}
  - delete: {kind: Addon, name: cilium.v2}
  - settle
  - expect:
      - release: {name: kube-system/cilium, status: deployed, values: {debug: {enabled: true}}}
      - pods: {workload: cilium, ready: 3}
