# The cluster has no CNI but the one that Sveltos installs, so an uninstall would cut its network.
# With transitionFrom the old profile waits, Blocked, until the new one has taken the release over.
version: 1
name: cilium-transition
description: Swap one label and upgrade the CNI in place.
fleet:
  - name: edge-zone01
    namespace: staging
    labels: {env: staging, cni: cilium1197}
    distro: rke2
    cni: none
    nodes: 2
manifests: [manifests/cilium-transition.yaml]
invariants:
  - noUninstall: {release: kube-system/cilium}
  - maxDowntime: {network: 0s, agent: 30s}
steps:
  - settle
  - label: {set: {cni: cilium1198}}
  - eventually:
      within: 1m
      checks:
        - summary:
            profile: cilium-cni-1197-staging
            status: Blocked
            message: is replacing this profile on this cluster but is not fully deployed yet
  - settle
  - expect:
      - release: {name: kube-system/cilium, version: 1.19.8, owner: cilium-cni-1198-staging}
      - summary: {profile: cilium-cni-1197-staging, absent: true}
      - pods: {namespace: kube-system, ready: 6}
      - nodes: {ready: true}
