# maxUpdate rations changes to the profile only. An edit to a ConfigMap that the profile refers to
# reaches every cluster at once.
version: 1
name: values-from
description: valuesFrom is merged over inline values, and edits to it skip maxUpdate.
fleet:
  - {name: edge, count: 3, labels: {env: prod}}
charts:
  - name: demo/web
    workloads: [{kind: Deployment, replicas: 2}]
manifests: [manifests/values-from.yaml]
steps:
  - settle
  - expect:
      - release:
          clusters: edge-2
          name: apps/web
          values: {log: {level: warn, format: json}, host: edge-2.example.com}
  - patch: {kind: ConfigMap, name: web-shared, merge: {data: {values.yaml: "log: {level: debug}"}}}
  - eventually:
      within: 30s
      checks:
        - summary: {profile: web, status: Provisioning}
        - release: {name: apps/web, values: {log: {level: debug}}}
