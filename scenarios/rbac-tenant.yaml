# Sveltos impersonates the tenant when it applies Local objects, so its own rights do not help.
version: 1
name: rbac-tenant
description: A tenant's profile can do only what the tenant's ServiceAccount can.
fleet:
  - {name: edge, labels: {env: prod}}
manifests: [manifests/tenant.yaml]
steps:
  - settle
  - expect:
      - summary: {profile: team-quota, status: Failed, message: "system:serviceaccount:team:admin"}
      - object: {clusters: management, kind: ConfigMap, namespace: team, name: quota, absent: true}
  - apply:
      manifest: |
        apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata: {name: admin-configures, namespace: team}
        roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: configure}
        subjects: [{kind: ServiceAccount, name: admin, namespace: team}]
  - settle
  - expect:
      - summary: {profile: team-quota, status: Provisioned}
      - object: {clusters: management, kind: ConfigMap, namespace: team, name: quota}
