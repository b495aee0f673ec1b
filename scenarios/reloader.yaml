# Sveltos rolls a workload by giving its containers a new PROJECTSVELTOS variable.
version: 1
name: reloader
description: With reloader, an edit of a ConfigMap rolls the pods that mount it.
fleet:
  - {name: edge, labels: {env: prod}}
manifests: [manifests/reloader.yaml]
steps:
  - settle
  - expect:
      - object: {kind: Reloader, name: proxy--resources, match: {spec: {reloaderInfo: [{name: proxy}]}}}
      - object: {kind: Deployment, namespace: apps, name: proxy, match: {metadata: {generation: 1}}}
  - patch:
      kind: ConfigMap
      name: proxy-settings
      merge:
        data:
          settings.yaml: "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: apps}, data: {level: debug}}"
  - settle
  - expect:
      - cel: {kind: Pod, namespace: apps, rule: 'resource.spec.containers[0].env[0].name == "PROJECTSVELTOS"'}
      - object: {kind: Deployment, namespace: apps, name: proxy, match: {metadata: {generation: 2}}}
      - pods: {workload: proxy, ready: 2}
  - patch: {kind: ClusterProfile, name: proxy, merge: {spec: {reloader: false}}}
  - settle
  - patch: {clusters: edge, kind: ConfigMap, namespace: apps, name: settings, merge: {data: {level: trace}}}
  - settle
  - expect:
      - object: {kind: Reloader, name: proxy--resources, absent: true}
      - object: {kind: Deployment, namespace: apps, name: proxy, match: {metadata: {generation: 2}}}
