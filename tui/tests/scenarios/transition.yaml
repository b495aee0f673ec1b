name: cni-upgrade
description: Upgrade the CNI of 300 clusters, a tenth at a time, while two of them cannot be reached.
kubeApiQps: 20000  # so that the rollout, and not the rate limit, sets the pace
seed: 2  # on which an unreachable cluster takes a slot early
fleet:
  - {name: edge, count: 300, labels: {env: prod, cni: cilium1197}, cni: none, nodes: 2}
manifests: [cilium.yaml]
invariants:
  - noUninstall: {release: kube-system/cilium}
  - maxDowntime: {network: 0s}
  - maxUpdating: {profile: cilium-1198, clusters: 30}
steps:
  - settle
  - fault: {clusters: [edge-42, edge-217], kind: unreachable}
  - label: {set: {cni: cilium1198}}
  - settle
  - heal: {}
  - settle
  - expect:
      - release: {name: kube-system/cilium, version: 1.19.8, owner: cilium-1198}
