description: A StatefulSet updates from its last pod down to its partition.
sveltos: '1.14'
fleet: [{name: edge, labels: {env: prod}}]
invariants: [{maxPodChurn: {pods: 1}}]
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
          kind: StatefulSet
          metadata: {name: proxy, namespace: apps}
          spec:
            replicas: 3
            serviceName: proxy
            updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 2}}
            selector: {matchLabels: {app: proxy}}
            template:
              metadata: {labels: {app: proxy}}
              spec: {containers: [{name: main, image: 'proxy:2'}]}
- settle
- expect:
  - pods: {ready: 3}
  - object:
      kind: StatefulSet
      namespace: apps
      name: proxy
      match: {status: {updatedReplicas: 1}}
