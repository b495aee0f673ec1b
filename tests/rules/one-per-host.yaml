description: Pods that may not share a node cannot surge on a full cluster.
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
            replicas: 3
            selector: {matchLabels: {app: proxy}}
            template:
              metadata: {labels: {app: proxy}}
              spec:
                containers: [{name: main, image: 'proxy:1'}]
                affinity:
                  podAntiAffinity:
                    requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {
                          matchLabels: {app: proxy}}}]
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
          kind: Deployment
          metadata: {name: proxy, namespace: apps}
          spec:
            replicas: 3
            selector: {matchLabels: {app: proxy}}
            template:
              metadata: {labels: {app: proxy}}
              spec:
                containers: [{name: main, image: 'proxy:2'}]
                affinity:
                  podAntiAffinity:
                    requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {
                          matchLabels: {app: proxy}}}]
- settle
- expect:
  - pods: {ready: 3}
  - object:
      kind: Deployment
      namespace: apps
      name: proxy
      match: {status: {replicas: 4, updatedReplicas: 1}}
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
            replicas: 3
            strategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 1}}
            selector: {matchLabels: {app: proxy}}
            template:
              metadata: {labels: {app: proxy}}
              spec:
                containers: [{name: main, image: 'proxy:2'}]
                affinity:
                  podAntiAffinity:
                    requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {
                          matchLabels: {app: proxy}}}]
- settle
- expect:
  - object:
      kind: Deployment
      namespace: apps
      name: proxy
      match: {status: {replicas: 3, updatedReplicas: 3, readyReplicas: 3}}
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
            replicas: 5
            selector: {matchLabels: {app: proxy}}
            template:
              metadata: {labels: {app: proxy}}
              spec:
                containers: [{name: main, image: 'proxy:2'}]
                affinity:
                  podAntiAffinity:
                    requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {
                          matchLabels: {app: proxy}}}]
- settle
- expect:
  - pods: {ready: 3}
