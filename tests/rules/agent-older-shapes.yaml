description: The shapes of older Sveltos versions work as they were meant to.
fleet: [{name: edge, labels: {env: prod}}]
steps:
- apply:
    manifest: |
      apiVersion: lib.projectsveltos.io/v1beta1
      kind: Classifier
      metadata: {name: teams}
      spec:
        classifierLabels: [{key: teams, value: present}]
        deployedResourceConstraints:
        - resourceSelectors: [{group: '', version: v1, kind: ConfigMap, namespace: teams}]
      ---
      apiVersion: lib.projectsveltos.io/v1alpha1
      kind: EventSource
      metadata: {name: teams}
      spec:
        group: ''
        version: v1
        kind: ConfigMap
        script: 'function evaluate() return {matching = obj.metadata.name == "red"} end'
      ---
      apiVersion: lib.projectsveltos.io/v1beta1
      kind: EventTrigger
      metadata: {name: accounts}
      spec:
        sourceClusterSelector: env=prod
        eventSourceName: teams
        oneForEvent: true
        policyRefs: [{kind: ConfigMap, name: account}]
      ---
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: account, namespace: default, annotations: {projectsveltos.io/instantiate: ok}}
      data:
        content: |
          {apiVersion: v1, kind: ServiceAccount, metadata: {name: '{{ .MatchingResource.Name }}', namespace: apps}}
      ---
      apiVersion: lib.projectsveltos.io/v1alpha1
      kind: HealthCheck
      metadata: {name: names}
      spec:
        group: ''
        version: v1
        kind: ConfigMap
        script: |
          function evaluate()
            if obj.metadata.name == "blue" then return {status = "Degraded", message = "it is blue"} end
            return {status = "Healthy"}
          end
      ---
      apiVersion: lib.projectsveltos.io/v1beta1
      kind: ClusterHealthCheck
      metadata: {name: all}
      spec:
        clusterSelector: {matchLabels: {env: prod}}
        livenessChecks:
        - name: names
          type: HealthCheck
          livenessSourceRef: {apiVersion: lib.projectsveltos.io/v1alpha1, kind: HealthCheck, name: names}
        notifications: [{name: events, type: KubernetesEvent}]
- settle
- expect:
  - labels: {match: {teams: null}}
  - notification: {passing: true}
- apply:
    clusters: edge
    manifest: |
      {apiVersion: v1, kind: ConfigMap, metadata: {name: red, namespace: teams, labels: {}}, data: {}}
- apply:
    clusters: edge
    manifest: |
      {apiVersion: v1, kind: ConfigMap, metadata: {name: blue, namespace: teams, labels: {}}, data: {}}
- settle
- expect:
  - labels: {match: {teams: present}}
  - object: {clusters: edge, kind: ServiceAccount, namespace: apps, name: red}
  - object: {clusters: edge, kind: ServiceAccount, namespace: apps, name: blue, absent: true}
  - notification: {passing: false, message: it is blue}
