apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata: {name: app}
spec:
  clusterSelector: {matchLabels: {env: prod}}
  syncMode: ContinuousWithDriftDetection
  driftExclusions: [{paths: [/data/tuned]}]
  extraLabels: {team: edge}
  patches:
    - target: {kind: ConfigMap}
      patch: '[{"op": "add", "path": "/data/patched", "value": "yes"}]'
  helmCharts:
    - repositoryURL: https://charts.example.test
      repositoryName: demo
      chartName: demo/app
      chartVersion: 1.0.0
      releaseName: app
      releaseNamespace: apps
      values: "greeting: ahoy"
      valuesFrom: [{kind: Secret, namespace: default, name: app}]
      # Every option that has a flag and can go with the others, so that helm is seen to take them.
      options:
        wait: true
        waitForJobs: true
        atomic: true
        runTests: true
        timeout: 2m
        disableHooks: true
        disableOpenAPIValidation: true
        skipSchemaValidation: true
        dependencyUpdate: true
        description: -- by the contract
        labels: {team: edge}
        installOptions: {takeOwnership: true}
        upgradeOptions:
          {resetThenReuseValues: true, takeOwnership: true, upgradeCRDs: true, cleanupOnFail: true, subNotes: true}
        uninstallOptions: {keepHistory: true, deletionPropagation: foreground}
---
apiVersion: v1
kind: Secret
metadata: {name: app, namespace: default}
type: addons.projectsveltos.io/cluster-profile
stringData: {values.yaml: "password: correct-horse-battery"}
