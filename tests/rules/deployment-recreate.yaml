description: A Recreate Deployment stops every pod first.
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
            replicas: 2
            strategy: {type: Recreate}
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
            strategy: {type: Recreate}
            selector: {matchLabels: {app: proxy}}
            template:
              metadata: {labels: {app: proxy}, annotations: {fleet-twin.io/ready-after: never}}
              spec: {containers: [{name: main, image: 'proxy:2'}]}
- settle
- expect:
  - pods: {workload: proxy, ready: 0}
