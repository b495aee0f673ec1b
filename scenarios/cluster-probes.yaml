# Readiness checks run until the cluster is first ready, and liveness checks from then on. A failing liveness
# check marks the connection Down, but the cluster stays ready and keeps its profiles.
version: 1
name: cluster-probes
description: A SveltosCluster gets profiles once its readiness check passes, and goes Down on a liveness check.
charts:
  - name: demo/web
    workloads: [{kind: Deployment, replicas: 2}]
manifests: [manifests/probed-cluster.yaml, manifests/web-1.yaml]
steps:
  - settle
  - expect:
      - object: {clusters: management, kind: SveltosCluster, name: edge, match: {status: {ready: false, failureMessage: "cluster check bootstrapped failed (message: not yet)"}}}
      - summary: {profile: web, absent: true}
  - apply: {clusters: edge, manifest: "{apiVersion: v1, kind: ConfigMap, metadata: {name: bootstrap, namespace: kube-system}}"}
  - settle
  - expect:
      - object: {clusters: management, kind: SveltosCluster, name: edge, match: {status: {ready: true, connectionStatus: Healthy}}}
      - labels: {match: {projectsveltos.io/k8s-version: v1.36.5}}
      - release: {name: apps/web, status: deployed}
  - fault: {kind: nodeDown}
  - eventually:
      within: 3m
      checks:
        - object: {clusters: management, kind: SveltosCluster, name: edge, match: {status: {connectionStatus: Healthy, connectionFailures: 2}}}
  - settle
  - expect:
      - object: {clusters: management, kind: SveltosCluster, name: edge, match: {status: {ready: true, connectionStatus: Down}}}
      - summary: {profile: web, status: Provisioned}
  - heal: {}
  - settle
  - expect:
      - object: {clusters: management, kind: SveltosCluster, name: edge, match: {status: {connectionStatus: Healthy, connectionFailures: 0, failureMessage: null}}}
  - delete: {kind: SveltosCluster, name: edge}
  - settle
  - expect:
      - summary: {clusters: edge, profile: web, absent: true}
