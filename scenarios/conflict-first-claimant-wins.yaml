# A narrower selector or a newer version gives no precedence. The second profile reports the
# conflict and changes nothing.
version: 1
name: conflict-first-claimant-wins
description: Of two profiles that list one release, the first to claim it keeps it.
fleet:
  - {name: lab, count: 2, labels: {stage: lab}}
charts:
  - name: demo/dashboard
    workloads: [{kind: Deployment}]
manifests: [manifests/baseline.yaml, manifests/certs-trial.yaml]
invariants:
  - never: {release: {name: cert-manager/cert-manager, version: v1.21.1}}
steps:
  - settle
  - label: {clusters: lab-1, set: {trial: certs}}
  - settle
  - expect:
      - release: {name: cert-manager/cert-manager, version: v1.20.0, owner: baseline}
      - summary:
          clusters: lab-1
          profile: certs-trial
          status: FailedNonRetriable
          message: ClusterSummary baseline-sveltos-lab-1 managing it
