# A summary records that the chart was applied. Nothing looks at the pods afterwards.
version: 1
name: fault-pods-crash
description: A profile stays Provisioned while all its pods crash.
fleet:
  - {name: edge, labels: {env: prod}}
charts:
  - name: demo/web
    workloads: [{kind: Deployment, replicas: 2}]
manifests: [manifests/web-1.yaml]
invariants:
  - always: {summary: {profile: web, status: Provisioned}}
    from: 0
steps:
  - settle
  - fault: {kind: podsCrash, namespace: apps, workload: web}
  - wait: 1h
  - expect:
      - pods: {workload: web, ready: 0}
  - heal: {kind: podsCrash}
  - settle
  - expect:
      - pods: {workload: web, ready: 2}
