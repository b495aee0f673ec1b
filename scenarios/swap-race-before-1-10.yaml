# The old profile's teardown races the new profile's claim. The seed is pinned to one on which the
# teardown wins, so the report shows network-down seconds. On a seed where the claim wins, or with
# `--sveltos 1.10`, the release is handed over and the `eventually` step fails.
version: 1
name: swap-race-before-1-10
description: Before Sveltos 1.10, a plain label swap can uninstall the CNI.
sveltos: "1.9"
seed: 9
fleet:
  - {name: edge, labels: {cni: old}, distro: rke2, cni: none, nodes: 2}
manifests: [manifests/cilium-plain-swap.yaml]
steps:
  - settle
  - expect:
      - nodes: {ready: true}
  - label: {set: {cni: new}}
  - eventually:
      within: 1m
      checks:
        - release: {name: kube-system/cilium, absent: true}
        - nodes: {ready: false}
  # The end state looks like that of a clean upgrade.
  - settle
  - expect:
      - release: {name: kube-system/cilium, version: 1.19.8, owner: cilium-new}
      - nodes: {ready: true}
