description: Only the watched fields of a management object cause a redeploy.
sveltos: '1.14'
fleet: [{name: edge, labels: {env: prod}}]
steps:
- apply:
    manifest: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: in, namespace: default}
      data: {v: one, w: one}
      ---
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: raw, namespace: default, annotations: {projectsveltos.io/template: 'true'}}
      data:
        content: |
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: a, namespace: apps}
          data:
            v: "{{ (getResource `In`).data.v }}"
      ---
      apiVersion: config.projectsveltos.io/v1beta1
      kind: ClusterProfile
      metadata: {name: web}
      spec:
        clusterSelector: {matchLabels: {env: prod}}
        policyRefs: [{kind: ConfigMap, namespace: default, name: raw}]
        templateResourceRefs:
        - identifier: In
          resource: {apiVersion: v1, kind: ConfigMap, namespace: default, name: in}
          watchFields: [data.v]
- settle
- expect:
  - object: {kind: ConfigMap, namespace: apps, name: a, match: {data: {v: one}}}
- patch:
    clusters: edge
    namespace: apps
    kind: ConfigMap
    name: a
    merge: {data: {v: manual}}
- patch: {kind: ConfigMap, name: in, merge: {data: {w: two}}}
- settle
- expect:
  - object: {kind: ConfigMap, namespace: apps, name: a, match: {data: {v: manual}}}
- patch: {kind: ConfigMap, name: in, merge: {data: {v: two}}}
- settle
- expect:
  - object: {kind: ConfigMap, namespace: apps, name: a, match: {data: {v: two}}}
