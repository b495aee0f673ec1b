description: With maxUnavailable 0, a Deployment never loses a ready pod.
sveltos: '1.14'
fleet: [{name: edge, labels: {env: prod}}]
invariants: [{maxDegraded: {clusters: 0}}, {never: {pods: {ready: 4}}}]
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
            replicas: 2
            strategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}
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
            replicas: 2
            strategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}
            selector: {matchLabels: {app: proxy}}
            template:
              metadata: {labels: {app: proxy}}
              spec: {containers: [{name: main, image: 'proxy:2'}]}
- settle
- expect:
  - pods: {ready: 2}
