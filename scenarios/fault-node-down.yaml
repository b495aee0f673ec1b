# Kubernetes tolerates a silent node for five minutes. Then the Deployment gets a new pod on another
# node, while the DaemonSet stays one short.
version: 1
name: fault-node-down
description: A node goes down, and its pods are replaced five minutes later.
fleet:
  - {name: edge, labels: {env: prod}}
charts:
  - name: demo/web
    workloads:
      - {kind: Deployment, replicas: 3}
      - {kind: DaemonSet, name: web-cache}
manifests: [manifests/web-1.yaml]
steps:
  - settle
  - fault: {kind: nodeDown, nodes: 1}
  - wait: 4m
  - expect:
      - nodes: {ready: false}
      - pods: {workload: web, ready: 2}
  - wait: 2m
  - expect:
      - pods: {workload: web, ready: 3}
      - pods: {workload: web-cache, ready: 2}
  - heal: {kind: nodeDown}
  - settle
  - expect:
      - nodes: {ready: true}
      - pods: {workload: web-cache, ready: 3}
