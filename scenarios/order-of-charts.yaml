# The order is that of Helm operations, not of ready pods: without `wait`, the second chart starts
# as soon as the first is applied.
version: 1
name: order-of-charts
description: The charts of one profile are installed one at a time, in list order.
fleet:
  - {name: lab, count: 3, labels: {stage: lab}}
charts:
  - name: demo/dashboard
    workloads: [{kind: Deployment}]
manifests: [manifests/baseline.yaml]
invariants:
  - order:
      first: {release: {name: cert-manager/cert-manager, status: deployed}}
      then: {release: {name: apps/dashboard}}
steps:
  - settle
  - expect:
      - release: {name: apps/dashboard, status: deployed}
