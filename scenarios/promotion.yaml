# Each stage gets a ClusterProfile named after the promotion and the stage. This follows Sveltos's
# documentation, since the real controller is part of Sveltos Enterprise.
version: 1
name: promotion
description: A ClusterPromotion moves a release through a soak, a health check and an approval.
fleet:
  - {name: dev, labels: {env: dev}}
  - {name: staging, count: 2, labels: {env: staging}}
  - {name: prod, count: 3, labels: {env: prod}}
charts:
  - name: demo/web
    workloads: [{kind: Deployment, replicas: 2}]
    neverReady: [2.0.0]
manifests: [manifests/promotion.yaml]
invariants:
  - never: {release: {clusters: {selector: env!=dev}, name: apps/web, version: 2.0.0}}
steps:
  - wait: 25m
  - expect:
      - release: {clusters: dev, name: apps/web, owner: web-dev}
      - release: {clusters: {selector: env!=dev}, name: apps/web, absent: true}
  - settle
  - expect:
      - release: {clusters: {selector: env=staging}, name: apps/web, owner: web-staging}
      - release: {clusters: {selector: env=prod}, name: apps/web, absent: true}
  - apply: manifests/promotion-approved.yaml
  - settle
  - expect:
      - release: {name: apps/web, version: 1.0.0}
      - object: {clusters: management, kind: ClusterPromotion, name: web, match: {status: {currentStageName: prod}}}
  # A new spec starts again at the first stage. This one fails the check there.
  - patch:
      kind: ClusterPromotion
      name: web
      merge:
        spec:
          profileSpec:
            helmCharts:
              - repositoryURL: https://charts.example.com
                repositoryName: demo
                chartName: demo/web
                chartVersion: 2.0.0
                releaseName: web
                releaseNamespace: apps
  - settle
  - expect:
      - summary: {clusters: dev, profile: web-dev-verification, status: Failed, message: rolled-out}
  - delete: {kind: ClusterPromotion, name: web}
  - settle
  - expect:
      - release: {name: apps/web, absent: true}
