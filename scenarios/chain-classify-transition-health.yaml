# Four controllers, each reacting to the one before.
version: 1
name: chain-classify-transition-health
description: A workload appears, a Classifier relabels, a transition runs, a health check fails and recovers.
fleet:
  - {name: edge, count: 2, labels: {env: prod, track: stable}}
charts:
  - name: demo/web
    workloads: [{kind: Deployment, replicas: 2}]
    neverReady: [2.0.0]
manifests: [manifests/web-transition.yaml, manifests/database-track.yaml]
invariants:
  - noUninstall: {release: apps/web}
  - always: {notification: {passing: true}}
    clusters: edge-2
    from: 0
steps:
  - settle
  - expect:
      - notification: {passing: true}
  # The pods of the next track's version never turn ready.
  - apply: {clusters: edge-1, file: manifests/database.yaml}
  - eventually:
      within: 5m
      checks:
        - labels: {clusters: edge-1, match: {track: next}}
        - summary: {clusters: edge-1, profile: web-stable, status: Blocked}
        - notification: {clusters: edge-1, passing: false, message: a replica is unavailable}
  - patch:
      kind: ClusterProfile
      name: web-next
      merge:
        spec:
          helmCharts:
            - repositoryURL: https://charts.example.com
              repositoryName: demo
              chartName: demo/web
              chartVersion: 2.0.1
              releaseName: web
              releaseNamespace: apps
              options: {wait: true, timeout: 1m}
  - settle
  - expect:
      - release: {clusters: edge-1, name: apps/web, version: 2.0.1, owner: web-next}
      - summary: {clusters: edge-1, profile: web-stable, absent: true}
      - notification: {clusters: edge-1, passing: true}
      - release: {clusters: edge-2, name: apps/web, version: 1.0.0, owner: web-stable}
