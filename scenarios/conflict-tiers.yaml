# The override upgrades the release in place. The price is that the base profile reports a conflict
# on that cluster for as long as the override lasts.
version: 1
name: conflict-tiers
description: A lower tier takes a release over, and gives it back when it leaves.
fleet:
  - {name: lab, count: 2, labels: {stage: lab}}
charts:
  - name: demo/dashboard
    workloads: [{kind: Deployment}]
manifests: [manifests/baseline.yaml, manifests/certs-trial.yaml]
invariants:
  - noUninstall: {}
steps:
  - patch: {kind: ClusterProfile, name: certs-trial, merge: {spec: {tier: 50}}}
  - settle
  - label: {clusters: lab-1, set: {trial: certs}}
  - settle
  - expect:
      - release: {clusters: lab-1, name: cert-manager/cert-manager, version: v1.21.1, owner: certs-trial}
      - summary: {clusters: lab-1, profile: baseline, status: FailedNonRetriable}
      - release: {clusters: lab-2, name: cert-manager/cert-manager, version: v1.20.0, owner: baseline}
  - label: {clusters: lab-1, remove: [trial]}
  - settle
  - expect:
      - release: {name: cert-manager/cert-manager, version: v1.20.0, owner: baseline}
      - summary: {profile: baseline, status: Provisioned}
