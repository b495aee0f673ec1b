# Sveltos watches the objects, so an edit to one is deployed again on every cluster that reads it.
version: 1
name: template-resource-refs
description: templateResourceRefs feed management objects into a template.
fleet:
  - {name: shop, namespace: west, labels: {env: prod}}
  - {name: shop, namespace: east, labels: {env: prod}}
manifests: [manifests/resource-refs.yaml]
steps:
  - settle
  - expect:
      - object:
          clusters: west/shop
          kind: ConfigMap
          namespace: apps
          name: logging
          match: {data: {site: Porto, endpoint: logs.example.com}}
      - object:
          clusters: east/shop
          kind: ConfigMap
          namespace: apps
          name: logging
          match: {data: {site: Riga, endpoint: logs.example.com}}
  - patch: {kind: ConfigMap, namespace: default, name: collector, merge: {data: {host: new.example.com}}}
  - settle
  - expect:
      - object:
          kind: ConfigMap
          namespace: apps
          name: logging
          match: {data: {endpoint: new.example.com}}
