# No agent is involved: the script reads objects of the management cluster, and names the clusters to label.
version: 1
name: classifier-management
description: A ManagementClusterClassifier labels the clusters that a registry of ConfigMaps calls gold.
fleet:
  - {name: edge, count: 2, labels: {env: prod}}
charts:
  - name: demo/web
    workloads: [{kind: Deployment, replicas: 2}]
manifests: [manifests/cluster-registry.yaml, manifests/web-1.yaml]
steps:
  - patch: {kind: ClusterProfile, name: web, merge: {spec: {clusterSelector: {matchLabels: {tier: gold}}}}}
  - apply: {manifest: "{apiVersion: v1, kind: ConfigMap, metadata: {name: edge-1, namespace: registry}, data: {tier: gold}}"}
  - apply: {manifest: "{apiVersion: v1, kind: ConfigMap, metadata: {name: edge-2, namespace: registry}, data: {tier: gold}}"}
  - settle
  - expect:
      - labels: {match: {tier: gold}}
      - release: {name: apps/web, status: deployed}
  - patch: {kind: ConfigMap, name: edge-2, merge: {data: {tier: silver}}}
  - settle
  - expect:
      - release: {clusters: edge-1, name: apps/web, status: deployed}
      - release: {clusters: edge-2, name: apps/web, absent: true}
  - delete: {kind: ManagementClusterClassifier, name: gold}
  - settle
  - expect:
      - labels: {match: {tier: null}}
      - release: {name: apps/web, absent: true}
