description: Only some edits of a profile redeploy its objects.
sveltos: '1.14'
fleet: [{name: edge, labels: {env: prod}}]
steps:
- apply:
    manifest: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: main, namespace: default}
      data:
        content: |
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: a, namespace: apps}
          data: {v: one}
      ---
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: more, namespace: default}
      data:
        content: |
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: b, namespace: apps}
          data: {v: one}
      ---
      apiVersion: config.projectsveltos.io/v1beta1
      kind: ClusterProfile
      metadata: {name: web}
      spec:
        clusterSelector: {matchLabels: {env: prod}}
        policyRefs:
        - {kind: ConfigMap, namespace: default, name: main}
        - {kind: ConfigMap, namespace: default, name: more}
- settle
- patch:
    clusters: edge
    namespace: apps
    kind: ConfigMap
    name: a
    merge: {data: {v: manual}}
- patch:
    kind: ClusterProfile
    name: web
    merge:
      spec:
        continueOnError: true
        maxConsecutiveFailures: 3
        maxUpdate: 1
        stopMatchingBehavior: LeavePolicies
        extraLabels: {team: blue}
        preDeployChecks: []
        policyRefs:
        - {kind: ConfigMap, namespace: default, name: more}
        - {kind: ConfigMap, namespace: default, name: main}
- settle
- expect:
  - object: {kind: ConfigMap, namespace: apps, name: a, match: {data: {v: manual}}}
- patch: {kind: ClusterProfile, name: web, merge: {spec: {tier: 90}}}
- settle
- expect:
  - object:
      kind: ConfigMap
      namespace: apps
      name: a
      match: {metadata: {labels: {team: blue}}, data: {v: one}}
- patch:
    clusters: edge
    namespace: apps
    kind: ConfigMap
    name: a
    merge: {data: {v: manual}}
- patch: {kind: ClusterProfile, name: web, merge: {spec: {continueOnConflict: true}}}
- settle
- expect:
  - object: {kind: ConfigMap, namespace: apps, name: a, match: {data: {v: one}}}
- patch:
    clusters: edge
    namespace: apps
    kind: ConfigMap
    name: a
    merge: {data: {v: manual}}
- patch: {kind: ConfigMap, name: main, merge: {metadata: {labels: {note: '1'}}}}
- settle
- expect:
  - object: {kind: ConfigMap, namespace: apps, name: a, match: {data: {v: manual}}}
- patch: {kind: ConfigMap, name: main, merge: {metadata: {annotations: {note: '1'}}}}
- settle
- expect:
  - object: {kind: ConfigMap, namespace: apps, name: a, match: {data: {v: one}}}
