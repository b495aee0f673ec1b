description: A partial manifest changes one field of an object that exists.
sveltos: '1.14'
fleet: [{name: edge, labels: {env: prod}}]
steps:
- apply:
    clusters: edge
    manifest: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: proxy, namespace: apps}
      spec:
        replicas: 1
        selector: {matchLabels: {app: proxy}}
        template:
          metadata: {labels: {app: proxy}}
          spec: {containers: [{name: main, image: 'proxy:1'}]}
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
          spec: {replicas: 3}
      ---
      apiVersion: config.projectsveltos.io/v1beta1
      kind: ClusterProfile
      metadata: {name: web}
      spec:
        clusterSelector: {matchLabels: {env: prod}}
        policyRefs: [{kind: ConfigMap, namespace: default, name: raw}]
- settle
- expect:
  - summary: {profile: web, status: Provisioned}
  - pods: {ready: 3}
