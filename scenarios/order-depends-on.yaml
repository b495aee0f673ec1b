# The prerequisite follows its dependent onto clusters that its own selector does not match.
version: 1
name: order-depends-on
description: dependsOn deploys a prerequisite first, and removes it last.
fleet:
  - {name: edge, count: 2, labels: {env: prod}}
charts:
  - name: demo/web
    workloads: [{kind: Deployment, replicas: 2}]
manifests: [manifests/depends-on.yaml]
invariants:
  - order:
      first: {pods: {namespace: cert-manager, ready: 3}}
      then: {release: {name: apps/web}}
  - order:
      first: {release: {name: apps/web, absent: true}}
      then: {release: {name: cert-manager/cert-manager, absent: true}}
      from: 1
steps:
  - settle
  - expect:
      - release: {name: cert-manager/cert-manager, owner: certs}
      - release: {name: apps/web, status: deployed}
  - delete: {kind: ClusterProfile, name: web}
  - settle
  - expect:
      - release: {name: cert-manager/cert-manager, absent: true}
