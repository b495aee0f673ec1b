# Sveltos has few rights in the management cluster, and addon-controller-role-extra widens them. The
# twin enforces that role only if the scenario defines it.
version: 1
name: rbac-extra-role
description: Local objects are refused until Sveltos's extra ClusterRole allows them.
fleet:
  - {name: edge, labels: {env: prod}}
manifests: [manifests/extra-role.yaml]
steps:
  - settle
  - expect:
      - summary: {profile: backup, status: Failed, message: is forbidden}
      - object:
          clusters: management
          kind: ServiceAccount
          namespace: default
          name: backup
          absent: true
  - patch:
      kind: ClusterRole
      name: addon-controller-role-extra
      merge:
        rules: [{apiGroups: [""], resources: [serviceaccounts], verbs: ["*"]}]
  - settle
  - expect:
      - summary: {profile: backup, status: Provisioned}
      - object: {clusters: management, kind: ServiceAccount, namespace: default, name: backup}
