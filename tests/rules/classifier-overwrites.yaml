description: A label overwrites what was set by hand, is restored, and does not give the earlier value back.
fleet: [{name: edge, labels: {tier: silver}}]
steps:
- apply:
    manifest: |
      apiVersion: lib.projectsveltos.io/v1beta1
      kind: Classifier
      metadata: {name: tier}
      spec:
        classifierLabels: [{key: tier, value: gold}, {key: extra, value: set}]
- settle
- expect:
  - labels: {match: {tier: gold}}
- label: {set: {tier: bronze}}
- settle
- expect:
  - labels: {match: {tier: gold}}
- apply:
    manifest: |
      apiVersion: lib.projectsveltos.io/v1beta1
      kind: Classifier
      metadata: {name: tier}
      spec:
        classifierLabels: [{key: tier, value: platinum}]
- settle
- expect:
  - labels: {match: {tier: platinum, extra: set}}
- delete: {kind: Classifier, name: tier}
- settle
- expect:
  - labels: {match: {tier: null, extra: set}}
  - object: {kind: Classifier, name: tier, absent: true}
