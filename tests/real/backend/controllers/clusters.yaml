# Probes, a window, a token and both kinds of set. All that waits for a probe does so in the same minute.
fleet: [{name: primary, labels: {pool: shop}}]
manifests: [files/sets.yaml]
steps:
  - eventually:
      within: 50s
      checks:
        - object: {clusters: primary, kind: ConfigMap, name: of-cluster-set}
        - object: {clusters: primary, kind: ConfigMap, name: of-set}
        - object: {clusters: management, kind: SveltosCluster, name: standby, match: {status: {ready: false}}}
  - apply: {clusters: standby, manifest: "{apiVersion: v1, kind: ConfigMap, metadata: {name: bootstrap, namespace: probed}}"}
  - patch:
      kind: SveltosCluster
      name: primary
      merge:
        spec:
          activeWindow: {from: "1 0 * * *", to: "0 1 * * *"}
          consecutiveFailureThreshold: 1
          livenessChecks:
            - name: alive
              resourceSelectors: [{group: "", version: v1, kind: ConfigMap, namespace: probed, name: heartbeat}]
              condition: "function evaluate() return {pass = #resources > 0} end"
  - eventually:
      within: 50s
      checks:
        - object: {clusters: management, kind: SveltosCluster, name: primary, match: {spec: {paused: true}, status: {connectionStatus: Down}}}
  - eventually:
      within: 3m
      checks:
        - object: {clusters: management, kind: SveltosCluster, name: primary, match: {spec: {paused: false}}}
        - object: {clusters: management, kind: SveltosCluster, name: standby, match: {spec: {kubeconfigKeyName: re-kubeconfig}, status: {ready: true}}}
        - object: {clusters: primary, kind: ConfigMap, name: of-cluster-set, absent: true}
        - object: {clusters: primary, kind: ConfigMap, name: of-set, absent: true}
        - object: {clusters: standby, kind: ConfigMap, name: of-cluster-set}
        - object: {clusters: standby, kind: ConfigMap, name: of-set}
  - delete: {kind: ClusterSet, name: active}
  - delete: {kind: Set, name: active}
  - delete: {kind: SveltosCluster, name: primary}
  - eventually:
      within: 1m
      checks:
        - object: {clusters: standby, kind: ConfigMap, name: of-cluster-set, absent: true}
        - object: {clusters: standby, kind: ConfigMap, name: of-set, absent: true}
  # A watch can see the last deletion before its job has told of it.
  - wait: 2s
