description: A broken DaemonSet takes down maxUnavailable nodes, rounded up.
sveltos: '1.14'
fleet: [{name: edge, labels: {env: prod}, nodes: 5}]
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
- expect:
  - pods: {ready: 5}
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
            selector: {matchLabels: {app: proxy}}
            template:
              metadata: {labels: {app: proxy}, annotations: {fleet-twin.io/ready-after: never}}
              spec: {containers: [{name: main, image: 'proxy:2'}]}
- settle
- expect:
  - pods: {ready: 4}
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
            updateStrategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 50%}}
            selector: {matchLabels: {app: proxy}}
            template:
              metadata: {labels: {app: proxy}, annotations: {fleet-twin.io/ready-after: never}}
              spec: {containers: [{name: main, image: 'proxy:2'}]}
- settle
- expect:
  - pods: {ready: 2}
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
            selector: {matchLabels: {app: proxy}}
            template:
              metadata: {labels: {app: proxy}}
              spec: {containers: [{name: main, image: 'proxy:3'}]}
- settle
- expect:
  - pods: {ready: 5}
