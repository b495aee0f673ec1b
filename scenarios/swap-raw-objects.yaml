# Objects from policyRefs have no handover: the profile that leaves deletes them although its
# successor wants them. transition-raw-objects shows the cure.
version: 1
name: swap-raw-objects
description: A plain label swap deletes raw objects, and then creates them again.
fleet:
  - {name: edge, labels: {track: stable}}
manifests: [manifests/proxy-tracks.yaml]
steps:
  - settle
  - expect:
      - pods: {workload: proxy, ready: 2}
  - label: {set: {track: next}}
  - eventually:
      within: 1m
      checks:
        - object: {kind: Deployment, namespace: apps, name: proxy, absent: true}
        - pods: {workload: proxy, ready: 0}
  - settle
  - expect:
      - pods: {workload: proxy, ready: 2}
      - object:
          kind: Deployment
          namespace: apps
          name: proxy
          match:
            spec:
              template:
                spec:
                  containers: [{name: proxy, image: "registry.example.com/proxy:2.0"}]
