# The clusters come from manifests, so the scenario needs no `fleet`.
version: 1
name: capi-cluster-refs
description: clusterRefs picks a Cluster API cluster by name, whatever its labels.
charts:
  - name: demo/web
    workloads: [{kind: Deployment, replicas: 2}]
manifests: [manifests/capi-clusters.yaml, manifests/web-by-ref.yaml]
steps:
  - settle
  - expect:
      - release: {clusters: fleet/north, name: apps/web, owner: web}
      - summary: {clusters: fleet/south, profile: web, absent: true}
  - patch: {kind: ClusterProfile, name: web, merge: {spec: {clusterRefs: []}}}
  - settle
  - expect:
      - release: {name: apps/web, absent: true}
