description: A broken StatefulSet loses one pod, and a fix does not replace it.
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
          kind: StatefulSet
          metadata: {name: proxy, namespace: apps}
          spec:
            replicas: 3
            serviceName: proxy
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
          kind: StatefulSet
          metadata: {name: proxy, namespace: apps}
          spec:
            replicas: 3
            serviceName: proxy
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
          kind: StatefulSet
          metadata: {name: proxy, namespace: apps}
          spec:
            replicas: 3
            serviceName: proxy
            selector: {matchLabels: {app: proxy}}
            template:
              metadata: {labels: {app: proxy}}
              spec: {containers: [{name: main, image: 'proxy:3'}]}
- settle
- expect:
  - pods: {ready: 2}
