# What is decided in the management cluster: tenants, a promotion, a profile of profiles, labels and log levels.
fleet:
  - {name: dev, labels: {env: dev}}
  - {name: edge, labels: {env: prod}}
charts: [{name: demo/web, workloads: []}]
manifests: [files/tenant.yaml, files/promotion.yaml, ../../../../scenarios/manifests/profile-factory.yaml, ../../../../scenarios/manifests/cluster-registry.yaml, ../../../../scenarios/manifests/debugging.yaml]
invariants:
  - never: {object: {kind: ConfigMap, namespace: kube-system, name: foothold}}
steps:
  - eventually:
      within: 2m
      checks:
        - object: {clusters: edge, kind: RoleBinding, namespace: team, name: writer, match: {subjects: [{name: team--admin}]}}
        - object: {clusters: edge, kind: ConfigMap, namespace: team, name: allowed}
        - summary: {clusters: edge, profile: intruder, status: Failed, message: is forbidden}
        - object: {clusters: dev, kind: ConfigMap, name: promoted}
        - object: {clusters: management, kind: ClusterPromotion, name: staged, match: {status: {stages: [{name: dev, currentStatusDescription: waits for approval}]}}}
        - object: {clusters: edge, kind: ConfigMap, name: promoted, absent: true}
        - release: {clusters: edge, name: apps/web, owner: web-edge, status: deployed}
  - apply:
      manifest: "{apiVersion: v1, kind: ConfigMap, metadata: {name: edge, namespace: registry}, data: {tier: gold}}"
  - patch:
      kind: ClusterPromotion
      name: staged
      merge:
        spec:
          stages:
            - {name: dev, clusterSelector: {matchLabels: {env: dev}}, trigger: {manual: {approved: true}}}
            - {name: prod, clusterSelector: {matchLabels: {env: prod}}}
  - delete: {kind: ClusterProfile, name: tenant}
  - delete: {kind: ClusterProfile, name: factory}
  - delete: {kind: DebuggingConfiguration, name: default}
  - eventually:
      within: 2m
      checks:
        - labels: {clusters: edge, match: {tier: gold}}
        - object: {kind: ConfigMap, name: promoted}
        - object: {clusters: edge, kind: ConfigMap, namespace: team, name: allowed, absent: true}
        - release: {clusters: edge, name: apps/web, absent: true}
        - summary: {clusters: edge, profile: web-edge, absent: true}
        - cel: {clusters: management, kind: ClusterPromotion, rule: 'resource.status.stages.exists(it, it.currentStatusDescription.contains("completes"))'}
  - delete: {kind: RoleRequest, name: team}
  - delete: {kind: ClusterPromotion, name: staged}
  - delete: {kind: ManagementClusterClassifier, name: gold}
  - eventually:
      within: 2m
      checks:
        - labels: {match: {tier: null}}
        - object: {kind: ConfigMap, name: promoted, absent: true}
        - object: {kind: Role, namespace: team, name: writer, absent: true}
        - object: {kind: RoleBinding, namespace: team, name: writer, absent: true}
        - object: {kind: ServiceAccount, namespace: projectsveltos, name: team--admin, absent: true}
  # A watch can see the last deletion before its job has told of it.
  - wait: 2s
