# The new profile adopts and upgrades the release that it lists. The other release stays too, but no
# profile manages it any more.
version: 1
name: conflict-leave-policies
description: LeavePolicies lets a cluster move to another profile with nothing removed.
fleet:
  - {name: lab, count: 2, labels: {stage: lab}}
charts:
  - name: demo/dashboard
    workloads: [{kind: Deployment}]
manifests: [manifests/baseline.yaml, manifests/certs-trial.yaml]
invariants:
  - noUninstall: {}
steps:
  - patch: {kind: ClusterProfile, name: baseline, merge: {spec: {stopMatchingBehavior: LeavePolicies}}}
  - settle
  - label: {clusters: lab-1, set: {trial: certs}, remove: [stage]}
  - settle
  - expect:
      - summary: {clusters: lab-1, profile: baseline, absent: true}
      - release: {clusters: lab-1, name: cert-manager/cert-manager, version: v1.21.1, owner: certs-trial}
      - release: {clusters: lab-1, name: apps/dashboard, version: 4.1.0, status: deployed}
