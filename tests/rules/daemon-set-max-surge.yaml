description: A surging DaemonSet keeps a ready pod on every node.
sveltos: '1.14'
fleet: [{name: edge, labels: {env: prod}}]
invariants: [{maxDegraded: {clusters: 0}}]
steps:
- apply:
    manifest: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: raw, namespace: default}
      data:
        content: |
          apiVersion: apps/v1
          kind: DaemonSet
          metadata: {name: proxy, namespace: apps}
          spec:
            updateStrategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}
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
          kind: DaemonSet
          metadata: {name: proxy, namespace: apps}
          spec:
            updateStrategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}
            selector: {matchLabels: {app: proxy}}
            template:
              metadata: {labels: {app: proxy}, annotations: {fleet-twin.io/ready-after: never}}
              spec: {containers: [{name: main, image: 'proxy:2'}]}
- settle
- expect:
  - pods: {ready: 3}
- apply:
    manifest: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: raw, namespace: default}
      data:
        content: |
          apiVersion: apps/v1
          kind: DaemonSet
          metadata: {name: proxy, namespace: apps}
          spec:
            updateStrategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}
            selector: {matchLabels: {app: proxy}}
            template:
              metadata: {labels: {app: proxy}}
              spec: {containers: [{name: main, image: 'proxy:3'}]}
- settle
- expect:
  - pods: {ready: 3}
  - object:
      kind: DaemonSet
      namespace: apps
      name: proxy
      match: {status: {updatedNumberScheduled: 3}}
