version: 1
description: A template reads a custom kind only once the extra ClusterRole lets the controller get it.
fleet: [{name: edge, labels: {env: prod}}]
steps:
  - apply:
      manifest: |
        {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: addon-controller-role-extra}}
        ---
        {apiVersion: example.test/v1, kind: Site, metadata: {name: here}}
        ---
        apiVersion: config.projectsveltos.io/v1beta1
        kind: ClusterProfile
        metadata: {name: reader}
        spec:
          clusterSelector: {matchLabels: {env: prod}}
          templateResourceRefs: [{identifier: site, resource: {apiVersion: example.test/v1, kind: Site, name: here}}]
          policyRefs: [{kind: ConfigMap, name: none, optional: true}]
  - settle
  - expect: [summary: {profile: reader, message: is forbidden}]
  - patch:
      kind: ClusterRole
      name: addon-controller-role-extra
      merge: {rules: [{apiGroups: [example.test], resources: [sites], verbs: [get]}]}
  - settle
  - expect: [summary: {profile: reader, status: Provisioned}]
