# Needs `helm` on the PATH. The greeting goes into a ConfigMap and changes no pod template, so the
# pods keep running with the old one. The tag is in the pod template, so it rolls them.
version: 1
name: real-chart
description: With the real chart, a values edit restarts only the pods it changes.
fleet:
  - {name: edge, labels: {env: prod}}
charts:
  - {name: demo/greeter, path: charts/greeter}
manifests: [manifests/greeter.yaml]
invariants:
  # Two edits, and each pod stops only once. The last check shows that the second edit did it.
  - maxPodChurn: {pods: 2}
steps:
  - settle
  - patch: {kind: ConfigMap, name: greeter-values, merge: {data: {values.yaml: "greeting: ahoy"}}}
  - settle
  - expect:
      - object: {kind: ConfigMap, namespace: apps, name: greeter, match: {data: {greeting: ahoy}}}
  - patch: {kind: ConfigMap, name: greeter-values, merge: {data: {values.yaml: "tag: next"}}}
  - settle
  - expect:
      - pods: {workload: greeter, ready: 2}
      - cel:
          kind: Pod
          namespace: apps
          rule: resource.spec.containers[0].image.endsWith(":next")
