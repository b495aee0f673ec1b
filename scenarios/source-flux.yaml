# Two local folders stand for two commits. The `source` step moves from one to the other.
version: 1
name: source-flux
description: A push to a Flux source updates its objects and prunes the dropped ones.
fleet:
  - {name: edge, labels: {env: prod}}
sources:
  - {kind: GitRepository, namespace: flux-system, name: platform, path: sources/platform-1}
manifests: [manifests/flux.yaml]
invariants:
  - noDelete: {kind: Deployment, namespace: apps, name: proxy}
steps:
  - settle
  - expect:
      - object: {kind: ConfigMap, namespace: apps, name: proxy-legacy}
  - source: {kind: GitRepository, namespace: flux-system, name: platform, path: sources/platform-2}
  - settle
  - expect:
      - object: {kind: ConfigMap, namespace: apps, name: proxy-legacy, absent: true}
      - object:
          kind: Deployment
          namespace: apps
          name: proxy
          match:
            spec:
              template:
                spec:
                  containers: [{name: proxy, image: "registry.example.com/proxy:2.0"}]
