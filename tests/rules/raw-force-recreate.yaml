description: A change to an immutable field fails, until force recreates the object.
sveltos: '1.14'
fleet: [{name: edge, labels: {env: prod}}]
steps:
- apply:
    manifest: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: raw, namespace: default}
      data:
        content: |
          apiVersion: apps/v1
          kind: Deployment
          metadata: {name: proxy, namespace: apps}
          spec:
            selector: {matchLabels: {app: proxy}}
            template:
              metadata: {labels: {app: proxy}}
              spec: {containers: [{name: main, image: 'proxy:1'}]}
      ---
      apiVersion: config.projectsveltos.io/v1beta1
      kind: ClusterProfile
      metadata: {name: web}
      spec:
        clusterSelector: {matchLabels: {env: prod}}
        policyRefs: [{kind: ConfigMap, namespace: default, name: raw}]
- settle
- apply:
    manifest: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: raw, namespace: default}
      data:
        content: |
          apiVersion: apps/v1
          kind: Deployment
          metadata: {name: proxy, namespace: apps}
          spec:
            selector: {matchLabels: {app: other}}
            template:
              metadata: {labels: {app: other}}
              spec: {containers: [{name: main, image: 'proxy:1'}]}
- settle
- expect:
  - summary: {profile: web, status: Failed, message: immutable}
- patch:
    kind: ClusterProfile
    name: web
    merge: {spec: {policyRefs: [{kind: ConfigMap, namespace: default, name: raw, force: true}]}}
- settle
- expect:
  - summary: {profile: web, status: Provisioned}
  - object:
      kind: Deployment
      namespace: apps
      name: proxy
      match: {spec: {selector: {matchLabels: {app: other}}}}
