# A run starts on a Thursday at 00:00 UTC. `settle` does not wait for a window, so the steps let time pass.
version: 1
name: cluster-active-window
description: An activeWindow holds changes back until it opens, and pauses the cluster again when it closes.
fleet:
  - {name: edge, labels: {env: prod}}
charts:
  - name: demo/web
    workloads: [{kind: Deployment, replicas: 2}]
manifests: [manifests/web-1.yaml]
steps:
  - settle
  - patch: {kind: SveltosCluster, name: edge, merge: {spec: {activeWindow: {from: "0 20 * * FRI", to: "0 6 * * SAT"}}}}
  - settle
  - apply: manifests/web-2-canary.yaml
  - wait: 43h
  - expect:
      - object: {clusters: management, kind: SveltosCluster, name: edge, match: {spec: {paused: true}, status: {nextUnpause: "2026-01-02T20:00:00Z"}}}
      - release: {name: apps/web, version: 1.0.0}
  - wait: 2h
  - expect:
      - release: {name: apps/web, version: 2.0.0}
  - wait: 10h
  # Removing the window leaves the cluster as it is: here, paused.
  - patch: {kind: SveltosCluster, name: edge, merge: {spec: {activeWindow: null}}}
  - wait: 200h
  - expect:
      - object: {clusters: management, kind: SveltosCluster, name: edge, match: {spec: {paused: true}, status: {nextUnpause: null}}}
