# A fleet-twin scenario. `fleet-twin schema` prints the whole format, for your editor.
version: 1
name: my-upgrade
description: Upgrade a chart two clusters at a time.

fleet:
  - name: edge          # edge-1 to edge-6
    count: 6
    labels: {env: prod}

# Cilium, Calico, Kyverno, Gatekeeper, cert-manager and the AWS VPC CNI need no entry here.
charts:
  - name: acme/web
    workloads:
      - {kind: Deployment, replicas: 2}

# To rehearse your own profiles, list their files or folders here, and drop the first step.
manifests: []

invariants:
  - noUninstall: {release: apps/web}
  - maxUpdating: {profile: web, clusters: 2}

steps:
  - apply:
      manifest: |
        apiVersion: config.projectsveltos.io/v1beta1
        kind: ClusterProfile
        metadata: {name: web}
        spec:
          clusterSelector: {matchLabels: {env: prod}}
          maxUpdate: 2
          helmCharts:
            - repositoryURL: https://charts.example.com
              repositoryName: acme
              chartName: acme/web
              chartVersion: 1.0.0
              releaseName: web
              releaseNamespace: apps
  - settle
  - patch:
      kind: ClusterProfile
      name: web
      merge:
        spec:
          helmCharts:
            - repositoryURL: https://charts.example.com
              repositoryName: acme
              chartName: acme/web
              chartVersion: 2.0.0
              releaseName: web
              releaseNamespace: apps
  - settle
  - expect:
      - release: {name: apps/web, version: 2.0.0, status: deployed}
      - pods: {namespace: apps, workload: web, ready: 2}
