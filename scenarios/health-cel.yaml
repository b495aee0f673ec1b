# The release is deployed, and the summary still fails. Sveltos repeats the check every minute.
version: 1
name: health-cel
description: A CEL health check holds a profile Failed until its pods are available.
fleet:
  - {name: edge, labels: {env: prod}}
charts:
  - name: demo/web
    workloads: [{kind: Deployment, replicas: 2}]
manifests: [manifests/web-2-cel.yaml]
steps:
  - fault: {kind: podsCrash}
  - settle
  - expect:
      - release: {name: apps/web, status: deployed}
      - summary: {profile: web, status: Failed, message: "health check 'available'"}
  - heal: {}
  - settle
  - expect:
      - summary: {profile: web, status: Provisioned}
      - cel: {kind: Deployment, namespace: apps, rule: resource.status.readyReplicas == 2}
