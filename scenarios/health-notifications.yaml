# Notifications go out at the first evaluation, on a failure and on the recovery. Nothing is really sent.
version: 1
name: health-notifications
description: A ClusterHealthCheck tells of crashing pods, and of their recovery.
fleet:
  - {name: edge, count: 2, labels: {env: prod}}
charts:
  - name: demo/web
    workloads: [{kind: Deployment, replicas: 2}]
manifests: [manifests/web-1.yaml, manifests/health.yaml]
invariants:
  - never: {notification: {passing: false}}
    clusters: edge-2
steps:
  - settle
  - expect:
      - notification: {name: on-call, passing: true, delivered: true, count: 1}
  - fault: {clusters: edge-1, kind: podsCrash, namespace: apps}
  - eventually:
      within: 1m
      checks:
        - notification: {clusters: edge-1, type: Slack, passing: false, message: status is Degraded}
  - heal: {clusters: edge-1}
  - settle
  - expect:
      - notification: {clusters: edge-1, type: Slack, passing: true}
      - object: {clusters: management, kind: HealthCheckReport, name: sveltos--no-crashes--edge-1}
  - delete: {kind: ClusterHealthCheck, name: production}
  - settle
  - expect:
      - object: {kind: HealthCheck, name: no-crashes, absent: true}
      - object: {clusters: management, kind: HealthCheckReport, name: sveltos--no-crashes--edge-1, absent: true}
