# Sveltos needs a valid token to ask for the next one. So an outage that outlasts the token locks it out until
# somebody stores a new kubeconfig. `settle` does not wait for a renewal, so the steps let time pass.
version: 1
name: cluster-token-renewal
description: A cluster's token is renewed, expires during an outage, and is replaced by hand.
fleet:
  - {name: edge, labels: {env: prod}}
charts:
  - name: demo/web
    workloads: [{kind: Deployment, replicas: 2}]
manifests: [manifests/web-1.yaml]
steps:
  - patch: {kind: SveltosCluster, name: edge, merge: {spec: {tokenRequestRenewalOption: {renewTokenRequestInterval: 1h}}}}
  - wait: 2h
  - expect:
      - object:
          clusters: management
          kind: SveltosCluster
          name: edge
          match: {spec: {kubeconfigKeyName: re-kubeconfig}, status: {lastReconciledTokenRequestAt: "2026-01-01T01:40:00Z"}}
  - fault: {kind: unreachable}
  - wait: 2h
  - heal: {}
  - apply: manifests/web-2-canary.yaml
  - settle
  - expect:
      - object: {clusters: management, kind: SveltosCluster, name: edge, match: {status: {connectionStatus: Down, failureMessage: Unauthorized}}}
      - summary: {profile: web, status: Failed, message: Unauthorized}
  - apply:
      manifest: "{apiVersion: v1, kind: Secret, metadata: {name: edge-sveltos-kubeconfig}, stringData: {re-kubeconfig: stand-in}}"
  - settle
  - expect:
      - object: {clusters: management, kind: SveltosCluster, name: edge, match: {status: {connectionStatus: Healthy}}}
      - release: {name: apps/web, version: 2.0.0}
