# A profile that is deployed to the management cluster works like any other, and goes with its parent.
version: 1
name: profile-of-profiles
description: A profile deploys a profile for each cluster, which deploys a chart.
fleet:
  - {name: edge, count: 2, labels: {env: prod}}
charts:
  - name: demo/web
    workloads: [{kind: Deployment, replicas: 2}]
manifests: [manifests/profile-factory.yaml]
steps:
  - settle
  - expect:
      - release: {clusters: edge-1, name: apps/web, owner: web-edge-1}
      - release: {clusters: edge-2, name: apps/web, owner: web-edge-2}
  - label: {clusters: edge-2, remove: [env]}
  - settle
  - expect:
      - object: {clusters: management, kind: ClusterProfile, name: web-edge-2, absent: true}
      - release: {clusters: edge-2, name: apps/web, absent: true}
      - release: {clusters: edge-1, name: apps/web, owner: web-edge-1}
