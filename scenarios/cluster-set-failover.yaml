# A set keeps the cluster that it selected for as long as that one matches and is connected. Three probes
# must fail first, and the set then notices only at its next resync.
version: 1
name: cluster-set-failover
description: A ClusterSet moves a profile to a standby when its cluster goes down.
fleet:
  - {name: primary, labels: {env: prod}}
charts:
  - name: demo/web
    workloads: [{kind: Deployment, replicas: 2}]
manifests: [manifests/cluster-set.yaml]
steps:
  - settle
  - register: {name: standby, labels: {env: prod}}
  - settle
  - expect:
      - release: {clusters: primary, name: apps/web, owner: web}
      - release: {clusters: standby, name: apps/web, absent: true}
  - fault: {clusters: primary, kind: unreachable}
  - settle
  - expect:
      - object: {clusters: management, kind: SveltosCluster, name: primary, match: {status: {connectionStatus: Down}}}
      - release: {clusters: standby, name: apps/web, owner: web}
  # The primary does not get its place back, and is cleaned up once it answers.
  - heal: {clusters: primary}
  - settle
  - expect:
      - release: {clusters: primary, name: apps/web, absent: true}
      - release: {clusters: standby, name: apps/web, owner: web}
  - delete: {kind: ClusterSet, name: active}
  - settle
  - expect:
      - release: {name: apps/web, absent: true}
