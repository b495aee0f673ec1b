# Every cluster gets every Classifier. Its labels stay for as long as it matches.
version: 1
name: classifier-labels
description: Classifiers label clusters by what they run and by their version, and a profile follows.
fleet:
  - {name: edge, count: 2}
charts:
  - name: demo/backup
    workloads: [{kind: Deployment}]
manifests: [manifests/classifiers.yaml]
steps:
  - apply: {clusters: edge-1, file: manifests/database.yaml}
  - settle
  - expect:
      - labels: {clusters: edge-1, match: {database: postgresql, kubernetes: recent}}
      - labels: {clusters: edge-2, match: {database: null, kubernetes: recent}}
      - object:
          clusters: management
          kind: ClassifierReport
          name: sveltos--runs-postgresql--edge-1
          match: {spec: {match: true}, status: {managedLabels: [database]}}
      - release: {clusters: edge-1, name: data/backup, owner: backups}
      - release: {clusters: edge-2, name: data/backup, absent: true}
  - delete: {clusters: edge-1, kind: StatefulSet, namespace: data, name: db}
  - settle
  - expect:
      - labels: {match: {database: null}}
      - release: {name: data/backup, absent: true}
  - delete: {kind: Classifier, name: recent-kubernetes}
  - settle
  - expect:
      - labels: {match: {kubernetes: null}}
      - object: {clusters: management, kind: ClassifierReport, name: sveltos--recent-kubernetes--edge-1, absent: true}
