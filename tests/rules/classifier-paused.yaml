# A paused Classifier reaches no cluster until the pause ends.
fleet: [{name: edge}]
steps:
  - apply:
      manifest: |
        apiVersion: lib.projectsveltos.io/v1beta1
        kind: Classifier
        metadata: {name: all, annotations: {cluster.x-k8s.io/paused: "true"}}
        spec: {classifierLabels: [{key: seen, value: ok}]}
  - settle
  - expect: [labels: {match: {seen: null}}]
  - patch: {kind: Classifier, name: all, merge: {metadata: {annotations: null}}}
  - settle
  - expect: [labels: {match: {seen: ok}}]
