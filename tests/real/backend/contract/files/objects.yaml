apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata: {name: raw}
spec:
  clusterSelector: {matchLabels: {env: prod}}
  syncMode: ContinuousWithDriftDetection
  driftExclusions: [{paths: [/spec/replicas], target: {kind: Deployment}}]
  policyRefs:
    - {kind: GitRepository, namespace: default, name: files, path: source}
    - {kind: ConfigMap, namespace: default, name: first}
  validateHealths:
    - name: noticed
      featureID: Resources
      group: ""
      version: v1
      kind: Namespace
      evaluateCEL: [{name: active, rule: resource.status.phase == "Active"}]
---
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata: {name: built}
spec:
  clusterSelector: {matchLabels: {env: none}}
  kustomizationRefs: [{kind: GitRepository, namespace: default, name: files, path: overlay}]
---
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata: {name: rehearsed}
spec:
  clusterSelector: {matchLabels: {env: other}}
  syncMode: DryRun
  policyRefs: [{kind: ConfigMap, namespace: default, name: first}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: first, namespace: default}
data:
  objects.yaml: |
    {apiVersion: example.test/v1, kind: Widget, metadata: {name: one, namespace: apps}, spec: {size: 1}}
    ---
    {apiVersion: v1, kind: ConfigMap, metadata: {name: adopted, namespace: apps}, data: {ours: "1"}}
    ---
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: proxy, namespace: apps}
    spec:
      replicas: 1
      selector: {matchLabels: {app: first}}
      template: {metadata: {labels: {app: first}}, spec: {containers: [{name: main, image: proxy}]}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: second, namespace: default}
data:
  objects.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: proxy, namespace: apps}
    spec:
      replicas: 1
      selector: {matchLabels: {app: second}}
      template: {metadata: {labels: {app: second}}, spec: {containers: [{name: main, image: proxy}]}}
