# A JSON patch scales the chart's Deployment. A strategic merge patch, which is a template too, adds
# a variable to the raw one and keeps its image.
version: 1
name: patches-and-labels
description: Patches and extraLabels change what charts and raw objects deploy.
fleet:
  - {name: edge, labels: {env: prod}}
charts:
  - name: demo/web
    workloads: [{kind: Deployment, replicas: 2}]
manifests: [manifests/patches.yaml]
steps:
  - settle
  - expect:
      - pods: {workload: web, ready: 4}
      - object:
          kind: Deployment
          namespace: apps
          name: web
          match: {metadata: {labels: {team: platform}}}
      - object:
          kind: Deployment
          namespace: apps
          name: proxy
          match:
            metadata: {labels: {team: platform}}
            spec:
              template:
                spec:
                  containers:
                    - name: proxy
                      image: registry.example.com/proxy:1.0
                      env: [{name: SITE, value: edge}]
