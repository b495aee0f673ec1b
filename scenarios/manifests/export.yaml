# A cluster, its profiles and their ClusterSummaries as `kubectl get -o yaml` lists them, cut down
# to the fields that matter here.
apiVersion: v1
kind: List
items:
  - apiVersion: lib.projectsveltos.io/v1beta1
    kind: SveltosCluster
    metadata:
      name: edge
      namespace: default
      labels: {env: prod}
    status: {ready: true}
  - apiVersion: config.projectsveltos.io/v1beta1
    kind: ClusterProfile
    metadata:
      name: web-a
    spec:
      clusterSelector:
        matchLabels: {env: prod}
      helmCharts:
        - repositoryURL: https://charts.example.com
          repositoryName: demo
          chartName: demo/web
          chartVersion: 2.0.0
          releaseName: web
          releaseNamespace: apps
  - apiVersion: config.projectsveltos.io/v1beta1
    kind: ClusterProfile
    metadata:
      name: web-b
    spec:
      clusterSelector:
        matchLabels: {env: prod}
      helmCharts:
        - repositoryURL: https://charts.example.com
          repositoryName: demo
          chartName: demo/web
          chartVersion: 1.0.0
          releaseName: web
          releaseNamespace: apps
  - apiVersion: config.projectsveltos.io/v1beta1
    kind: ClusterSummary
    metadata:
      name: web-a-sveltos-edge
      namespace: default
      labels: {projectsveltos.io/cluster-profile-name: web-a}
    spec: {clusterNamespace: default, clusterName: edge, clusterType: Sveltos}
    status:
      featureSummaries: [{featureID: Helm, status: FailedNonRetriable}]
      helmReleaseSummaries:
        - releaseName: web
          releaseNamespace: apps
          status: Conflict
          conflictMessage: ClusterSummary web-b-sveltos-edge managing it
  - apiVersion: config.projectsveltos.io/v1beta1
    kind: ClusterSummary
    metadata:
      name: web-b-sveltos-edge
      namespace: default
      labels: {projectsveltos.io/cluster-profile-name: web-b}
    spec: {clusterNamespace: default, clusterName: edge, clusterType: Sveltos}
    status:
      featureSummaries: [{featureID: Helm, status: Provisioned}]
      helmReleaseSummaries:
        - {releaseName: web, releaseNamespace: apps, status: Managing, chartVersion: 1.0.0}
