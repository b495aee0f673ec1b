# Without oneForEvent there is one profile for each source cluster, for as long as anything matches.
version: 1
name: event-other-cluster
description: Events in one cluster deploy a generated ConfigMap to another.
fleet:
  - {name: edge, labels: {env: prod}}
  - {name: hub, labels: {role: hub}}
manifests: [manifests/service-catalog.yaml]
steps:
  - apply: {clusters: edge, file: manifests/services.yaml}
  - settle
  - expect:
      - summary: {clusters: hub, profile: catalog-edge, status: Provisioned}
      - summary: {clusters: edge, profile: catalog-edge, absent: true}
      - object: {clusters: hub, kind: ConfigMap, namespace: catalog, name: edge, match: {data: {services: "apps/blog;apps/shop;"}}}
  - delete: {clusters: edge, kind: Service, namespace: apps, name: blog}
  - settle
  - expect:
      - object: {clusters: hub, kind: ConfigMap, namespace: catalog, name: edge, match: {data: {services: "apps/shop;"}}}
  - label: {clusters: edge, remove: [env]}
  - settle
  - expect:
      - object: {clusters: hub, kind: ConfigMap, namespace: catalog, name: edge, absent: true}
      - object: {clusters: management, kind: ClusterProfile, name: catalog-edge, absent: true}
      - object: {clusters: management, kind: ConfigMap, namespace: projectsveltos, name: catalog-edge, absent: true}
