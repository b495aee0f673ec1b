description: A broken Deployment keeps all but maxUnavailable of its pods.
sveltos: '1.14'
fleet: [{name: edge, labels: {env: prod}}]
invariants: [{never: {pods: {ready: 7}}, from: 1}]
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
            replicas: 10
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
  - pods: {ready: 10}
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
            replicas: 10
            selector: {matchLabels: {app: proxy}}
            template:
              metadata: {labels: {app: proxy}, annotations: {fleet-twin.io/ready-after: never}}
              spec: {containers: [{name: main, image: 'proxy:2'}]}
- settle
- expect:
  - pods: {ready: 8}
  - object:
      kind: Deployment
      namespace: apps
      name: proxy
      match: {status: {replicas: 13, updatedReplicas: 5}}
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
            replicas: 10
            selector: {matchLabels: {app: proxy}}
            template:
              metadata: {labels: {app: proxy}}
              spec: {containers: [{name: main, image: 'proxy:3'}]}
- settle
- expect:
  - pods: {ready: 10}
  - object:
      kind: Deployment
      namespace: apps
      name: proxy
      match: {status: {replicas: 10, updatedReplicas: 10}}
