fleet: [{name: edge, count: 3, labels: {app: 1.10}}]
charts: [{name: demo/app, workloads: [{kind: Deployment}]}]
manifests: [profiles.yaml]
invariants:
  - never: {summary: {profile: base, status: Failed}}
    from: 1
steps:
  - settle: {within: 1h}
  - wait: 5m
  - eventually: {within: 1m, checks: [labels: {clusters: edge-1, match: {done: yes}}]}
