description: Every selector and every version constraint must hold, and a script alone decides over the objects.
fleet: [{name: edge, labels: {env: prod}}]
steps:
- apply:
    manifest: |
      apiVersion: lib.projectsveltos.io/v1beta1
      kind: Classifier
      metadata: {name: both}
      spec:
        classifierLabels: [{key: both, value: ok}]
        deployedResourceConstraint:
          resourceSelectors:
          - {group: '', version: v1, kind: ConfigMap, name: red}
          - {group: '', version: v1, kind: ConfigMap, name: blue}
      ---
      apiVersion: lib.projectsveltos.io/v1beta1
      kind: Classifier
      metadata: {name: one}
      spec:
        classifierLabels: [{key: one, value: ok}]
        deployedResourceConstraint:
          resourceSelectors:
          - {group: '', version: v1, kind: ConfigMap, name: red}
          - {group: '', version: v1, kind: ConfigMap, name: blue}
          aggregatedClassification: 'function evaluate() return {matching = #resources == 1} end'
      ---
      apiVersion: lib.projectsveltos.io/v1beta1
      kind: Classifier
      metadata: {name: old}
      spec:
        classifierLabels: [{key: old, value: ok}]
        kubernetesVersionConstraints: [{comparison: LessThan, version: '1.31'}, {comparison: GreaterThanOrEqualTo, version: 1.30.0}]
      ---
      {apiVersion: lib.projectsveltos.io/v1beta1, kind: SveltosCluster, metadata: {name: legacy}, status: {ready: true, version: v1.30.9}}
- apply:
    clusters: edge
    manifest: |
      {apiVersion: v1, kind: ConfigMap, metadata: {name: red, namespace: teams, labels: {}}, data: {}}
- settle
- expect:
  - labels: {clusters: edge, match: {both: null, one: ok, old: null}}
  - labels: {clusters: legacy, match: {old: ok}}
- apply:
    clusters: edge
    manifest: |
      {apiVersion: v1, kind: ConfigMap, metadata: {name: blue, namespace: teams, labels: {}}, data: {}}
- patch: {kind: SveltosCluster, name: legacy, merge: {status: {version: v1.31.0}}}
- settle
- expect:
  - labels: {clusters: edge, match: {both: ok, one: null}}
  - labels: {clusters: legacy, match: {old: null}}
