apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterPromotion
metadata: {name: web}
spec:
  profileSpec:
    helmCharts:
      - repositoryURL: https://charts.example.com
        repositoryName: demo
        chartName: demo/web
        chartVersion: 1.0.0
        releaseName: web
        releaseNamespace: apps
  stages:
    - name: dev
      clusterSelector: {matchLabels: {env: dev}}
      trigger:
        auto:
          delay: 30m
          postDelayHealthChecks:
            - name: rolled-out
              featureID: Helm
              group: apps
              version: v1
              kind: Deployment
              namespace: apps
              evaluateCEL:
                - name: every-pod-is-new
                  rule: resource.status.updatedReplicas == 2 && resource.status.replicas == 2
    - name: staging
      clusterSelector: {matchLabels: {env: staging}}
      trigger:
        manual: {approved: true}
    - name: prod
      clusterSelector: {matchLabels: {env: prod}}
