# The trigger renders its ConfigMap for each matching Service, and makes a profile for each copy.
version: 1
name: event-per-resource
description: An EventTrigger gives each Service a NetworkPolicy, and takes it away with the Service.
fleet:
  - {name: edge, count: 2, labels: {env: prod}}
manifests: [manifests/service-policies.yaml]
steps:
  - apply: {clusters: edge-1, file: manifests/services.yaml}
  - settle
  - expect:
      - object: {kind: EventSource, name: exposed-services}
      - object:
          clusters: management
          kind: EventReport
          name: sveltos--exposed-services--edge-1
          match: {spec: {matchingResources: [{name: blog}, {name: shop}]}}
      - object:
          clusters: edge-1
          kind: NetworkPolicy
          namespace: apps
          name: open-shop
          match: {spec: {ingress: [{ports: [{port: 443}]}]}}
      - cel: {clusters: edge-1, kind: NetworkPolicy, rule: 'resource.metadata.name != "open-internal"'}
      - object: {clusters: edge-2, kind: NetworkPolicy, namespace: apps, name: open-shop, absent: true}
  - delete: {clusters: edge-1, kind: Service, namespace: apps, name: shop}
  - settle
  - expect:
      - object: {clusters: edge-1, kind: NetworkPolicy, namespace: apps, name: open-shop, absent: true}
      - object: {clusters: edge-1, kind: NetworkPolicy, namespace: apps, name: open-blog}
  - delete: {kind: EventTrigger, name: open-ports}
  - settle
  - expect:
      - object: {kind: NetworkPolicy, namespace: apps, name: open-blog, absent: true}
      - object: {kind: EventSource, name: exposed-services, absent: true}
      - object: {clusters: management, kind: EventReport, name: sveltos--exposed-services--edge-1, absent: true}
