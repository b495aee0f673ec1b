# The manifests of swap-raw-objects, with one field added. The successor takes the objects that it
# lists. The old profile waits for it, and then deletes only the rest.
version: 1
name: transition-raw-objects
description: With transitionFrom, raw objects change owner and are not deleted.
fleet:
  - {name: edge, labels: {track: stable}}
manifests: [manifests/proxy-tracks.yaml]
invariants:
  - noDelete: {kind: Deployment, namespace: apps, name: proxy}
  - never: {pods: {workload: proxy, ready: 0}}
    from: 1
steps:
  - patch: {kind: ClusterProfile, name: proxy-next, merge: {spec: {transitionFrom: [proxy-stable]}}}
  - settle
  - expect:
      - object: {kind: ConfigMap, namespace: apps, name: proxy-legacy}
  - label: {set: {track: next}}
  - settle
  - expect:
      - summary: {profile: proxy-stable, absent: true}
      - object: {kind: ConfigMap, namespace: apps, name: proxy-legacy, absent: true}
      - object:
          kind: Deployment
          namespace: apps
          name: proxy
          match:
            spec:
              template:
                spec:
                  containers: [{name: proxy, image: "registry.example.com/proxy:2.0"}]
