name: releases
description: A chart on disk is installed, patched, tested, repaired, upgraded and uninstalled, with its options.
fleet: [{name: edge, nodes: 1, labels: {env: prod}}]
charts: [{name: demo/app, path: files/chart}]
manifests: [files/releases.yaml]
steps:
  - settle
  - expect:
      - release: {name: apps/app, version: 1.0.0, status: deployed, values: {greeting: ahoy}}
      - object: {kind: CustomResourceDefinition, name: gadgets.example.test}
      - object:
          kind: ConfigMap
          name: app
          match: {metadata: {labels: {team: edge}}, data: {greeting: ahoy, switch: "on", patched: "yes"}}
  - patch: {clusters: edge, kind: ConfigMap, name: app, merge: {data: {greeting: drifted, tuned: "1"}}}
  - settle
  - expect:
      - object: {kind: ConfigMap, name: app, match: {data: {greeting: ahoy, tuned: "1"}}}
  - label: {remove: [env]}
  - settle
  - expect:
      - release: {name: apps/app, status: uninstalled}
      - object: {kind: ConfigMap, name: app, absent: true}
      - object: {kind: CustomResourceDefinition, name: gadgets.example.test}
