# A set keeps the cluster that it selected for as long as that one matches and is connected.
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
  # The fault cuts the connection. The patch is what Sveltos's own probe would then record.
  - fault: {clusters: primary, kind: unreachable}
  - patch: {kind: SveltosCluster, name: primary, merge: {status: {connectionStatus: Down}}}
  - settle
  - expect:
      - release: {clusters: standby, name: apps/web, owner: web}
