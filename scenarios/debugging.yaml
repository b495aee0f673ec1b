# The log goes to standard error. It covers the install, and falls silent before the upgrade.
version: 1
name: debugging
description: A DebuggingConfiguration makes the add-on controller log, until it is deleted.
fleet:
  - {name: edge, labels: {env: prod}}
charts:
  - name: demo/web
    workloads: [{kind: Deployment, replicas: 2}]
manifests: [manifests/debugging.yaml, manifests/web-1.yaml]
steps:
  - settle
  - delete: {kind: DebuggingConfiguration, name: default}
  - settle
  - apply: manifests/web-2-canary.yaml
  - settle
  - expect:
      - release: {name: apps/web, version: 2.0.0}
