# Needs `kustomize` or `kubectl` on the PATH.
version: 1
name: kustomize-overlay
description: Each cluster gets the Kustomize overlay that its label names.
fleet:
  - {name: lab, labels: {app: proxy, overlay: base}}
  - {name: edge, labels: {app: proxy, overlay: prod}}
sources:
  - {kind: GitRepository, namespace: flux-system, name: overlays, path: sources/overlays}
manifests: [manifests/kustomize.yaml]
steps:
  - settle
  - expect:
      - summary: {profile: proxy, feature: Kustomize, status: Provisioned}
      - pods: {clusters: lab, workload: proxy, ready: 1}
      - pods: {clusters: edge, workload: proxy, ready: 3}
