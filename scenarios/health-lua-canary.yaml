# Helm succeeds, since it does not wait for pods. The check fails, so the canary keeps the only slot
# and no other cluster is touched. Sveltos picks the canary at random.
version: 1
name: health-lua-canary
description: A Lua health check stops a bad version at the first cluster.
fleet:
  - {name: edge, count: 4, labels: {env: prod}}
charts:
  - name: demo/web
    workloads: [{kind: Deployment, replicas: 2}]
    neverReady: [2.0.0]
manifests: [manifests/web-1.yaml]
invariants:
  - maxUpdating: {profile: web, clusters: 1, from: 0}
steps:
  - settle
  - apply: manifests/web-2-lua.yaml
  - settle
  # Whichever cluster is the canary, one that joins now shows that the slot is never freed.
  - register: {name: late, labels: {env: prod}}
  - wait: 24h
  - expect:
      - summary: {clusters: late, profile: web, absent: true}
  # A good version passes the same check, on one cluster after another.
  - patch:
      kind: ClusterProfile
      name: web
      merge:
        spec:
          helmCharts:
            - repositoryURL: https://charts.example.com
              repositoryName: demo
              chartName: demo/web
              chartVersion: 2.0.1
              releaseName: web
              releaseNamespace: apps
  - settle
  - expect:
      - release: {name: apps/web, version: 2.0.1}
      - summary: {profile: web, status: Provisioned}
