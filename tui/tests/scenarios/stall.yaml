name: stalled-upgrade
description: One cluster fails to upgrade, keeps the only slot, and holds up the rest.
seed: 6
kubeApiQps: 20000  # so that the rollout, and not the rate limit, sets the pace
fleet:
  - {name: edge, count: 8, labels: {env: prod, cni: cilium1197}, cni: none, nodes: 2}
manifests: [cilium.yaml]
invariants:
  - noUninstall: {release: kube-system/cilium}
  - never: {summary: {profile: cilium-1198, status: Failed}}
steps:
  - settle
  - fault: {clusters: edge-3, kind: helmFails}
  - label: {set: {cni: cilium1198}}
  - settle
  - expect:
      - release: {name: kube-system/cilium, version: 1.19.8}
