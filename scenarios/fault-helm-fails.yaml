# The newest revision is the failed one, so the release reads 2.0.0 while the pods are those of
# 1.0.0.
version: 1
name: fault-helm-fails
description: A failed upgrade leaves the old pods running, and is retried until it works.
fleet:
  - {name: edge, labels: {env: prod}}
charts:
  - name: demo/web
    workloads: [{kind: Deployment, replicas: 2}]
manifests: [manifests/web-1.yaml]
invariants:
  - noUninstall: {release: apps/web}
  - order:
      first: {summary: {profile: web, status: Failed}}
      then: {release: {name: apps/web, version: 2.0.0, status: deployed}}
steps:
  - settle
  - fault: {kind: helmFails}
  - apply: manifests/web-2.yaml
  - settle
  - expect:
      - release: {name: apps/web, version: 2.0.0, status: failed}
      - cel:
          kind: Pod
          namespace: apps
          rule: resource.spec.containers.all(c, c.image.endsWith(":1.0.0"))
  - heal: {kind: helmFails}
  - settle
  - expect:
      - summary: {profile: web, status: Provisioned}
      - release: {name: apps/web, version: 2.0.0, status: deployed}
