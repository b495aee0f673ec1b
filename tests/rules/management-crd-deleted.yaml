description: Deleting a CRD in the management cluster deletes its objects, and no others.
fleet: [{name: edge}]
steps:
- apply:
    manifest: |
      apiVersion: apiextensions.k8s.io/v1
      kind: CustomResourceDefinition
      metadata: {name: backups.example.test}
      spec:
        group: example.test
        scope: Namespaced
        names: {kind: Backup, plural: backups}
        versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
      ---
      apiVersion: example.test/v1
      kind: Backup
      metadata: {name: nightly, namespace: default}
      ---
      apiVersion: other.test/v1
      kind: Backup
      metadata: {name: weekly, namespace: default}
- settle
- expect:
  - object: {clusters: management, kind: Backup, namespace: default, name: nightly}
- delete: {kind: CustomResourceDefinition, name: backups.example.test}
- settle
- expect:
  - object: {clusters: management, kind: Backup, namespace: default, name: nightly, absent: true}
  - object: {clusters: management, kind: Backup, namespace: default, name: weekly}
