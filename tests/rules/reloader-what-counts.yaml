description: Only a change to the data of a plain volume rolls the pods, and a redeploy does not roll them again.
fleet: [{name: edge, labels: {env: prod}}]
steps:
- apply:
    manifest: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: app, namespace: default}
      data:
        content: |
          apiVersion: apps/v1
          kind: Deployment
          metadata: {name: app, namespace: apps}
          spec:
            selector: {matchLabels: {app: app}}
            template:
              metadata: {labels: {app: app}}
              spec:
                containers: [{name: app, image: app, envFrom: [{configMapRef: {name: env}}]}]
                volumes:
                - {name: token, secret: {secretName: token}}
                - {name: projected, projected: {sources: [{configMap: {name: projected}}]}}
      ---
      apiVersion: config.projectsveltos.io/v1beta1
      kind: ClusterProfile
      metadata: {name: app}
      spec:
        clusterSelector: {matchLabels: {env: prod}}
        reloader: true
        syncMode: ContinuousWithDriftDetection
        policyRefs: [{kind: ConfigMap, name: app}]
- settle
- apply:
    clusters: edge
    manifest: |
      {apiVersion: v1, kind: Secret, metadata: {name: token, namespace: apps}, stringData: {k: one}}
      ---
      {apiVersion: v1, kind: ConfigMap, metadata: {name: env, namespace: apps, labels: {}}, data: {k: one}}
      ---
      {apiVersion: v1, kind: ConfigMap, metadata: {name: projected, namespace: apps, labels: {}}, data: {k: one}}
- settle
- apply:
    clusters: edge
    manifest: |
      {apiVersion: v1, kind: ConfigMap, metadata: {name: env, namespace: apps, labels: {}}, data: {k: two}}
      ---
      {apiVersion: v1, kind: ConfigMap, metadata: {name: projected, namespace: apps, labels: {}}, data: {k: two}}
- patch: {clusters: edge, kind: Secret, name: token, merge: {metadata: {labels: {a: b}}}}
- settle
- expect:
  - object: {kind: Deployment, name: app, match: {metadata: {generation: 1}}}
- fault: {kind: unreachable}
- apply:
    clusters: edge
    manifest: |
      {apiVersion: v1, kind: Secret, metadata: {name: token, namespace: apps}, stringData: {k: two}}
- settle
- expect:
  - object: {kind: Deployment, name: app, match: {metadata: {generation: 1}}}
  - cel: {clusters: management, kind: ReloaderReport, rule: 'resource.spec.resourcesToReload[0].name == "app"'}
- heal: {}
- settle
- expect:
  - object: {kind: Deployment, name: app, match: {metadata: {generation: 2}}}
- delete: {kind: ClusterProfile, name: app}
- settle
- expect:
  - object: {kind: Reloader, name: app--resources, absent: true}
