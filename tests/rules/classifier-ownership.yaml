description: The first Classifier to match owns a key, and the next takes it over.
fleet: [{name: edge, labels: {env: prod}}]
steps:
- apply:
    manifest: |
      apiVersion: lib.projectsveltos.io/v1beta1
      kind: Classifier
      metadata: {name: second}
      spec:
        classifierLabels: [{key: owner, value: second}, {key: other, value: set}]
        deployedResourceConstraint:
          resourceSelectors:
          - {group: '', version: v1, kind: ConfigMap, name: blue}
      ---
      apiVersion: lib.projectsveltos.io/v1beta1
      kind: Classifier
      metadata: {name: was-first}
      spec:
        classifierLabels: [{key: owner, value: first}]
        deployedResourceConstraint:
          resourceSelectors:
          - {group: '', version: v1, kind: ConfigMap, name: red}
- apply:
    clusters: edge
    manifest: |
      {apiVersion: v1, kind: ConfigMap, metadata: {name: red, namespace: teams, labels: {}}, data: {}}
- settle
- apply:
    clusters: edge
    manifest: |
      {apiVersion: v1, kind: ConfigMap, metadata: {name: blue, namespace: teams, labels: {}}, data: {}}
- settle
- expect:
  - labels: {match: {owner: first, other: set}}
  - object: {clusters: management, kind: ClassifierReport, name: sveltos--second--edge, match: {status: {managedLabels: [other], unmanagedLabels: [{key: owner, failureMessage: classifier was-first currently manage this}]}}}
- restart
- settle
- expect:
  - labels: {match: {owner: first}}
- delete: {clusters: edge, kind: ConfigMap, namespace: teams, name: red}
- eventually: {within: 1m, checks: [labels: {match: {owner: null}}]}
- settle
- expect:
  - labels: {match: {owner: second}}
