# The tenant's profiles deploy with the rights that its RoleRequest grants in each cluster, and no others.
version: 1
name: role-request
description: A RoleRequest gives a tenant a namespace, and its profiles can deploy only there.
fleet:
  - {name: edge, labels: {env: prod}}
charts:
  - name: demo/web
    workloads: [{kind: Deployment, replicas: 2}]
manifests: [manifests/role-request.yaml]
steps:
  - settle
  - expect:
      - object: {kind: ServiceAccount, namespace: projectsveltos, name: team--admin}
      - object: {kind: RoleBinding, namespace: apps, name: owner, match: {subjects: [{name: team--admin}]}}
      - release: {name: apps/web, status: deployed}
      - summary: {profile: intruder, status: Failed, message: 'cannot get resource "configmaps" in API group "" in the namespace "kube-system"'}
      - object: {kind: ConfigMap, namespace: kube-system, name: foothold, absent: true}
  # Sveltos does not take the roles from a cluster that merely stops matching.
  - patch: {kind: RoleRequest, name: team, merge: {spec: {clusterSelector: {matchLabels: {env: staging}}}}}
  - settle
  - expect:
      - object: {kind: Role, namespace: apps, name: owner}
  - delete: {kind: ClusterProfile, name: web}
  - settle
  - delete: {kind: RoleRequest, name: team}
  - settle
  - expect:
      - release: {name: apps/web, absent: true}
      - object: {kind: Role, namespace: apps, name: owner, absent: true}
      - object: {kind: RoleBinding, namespace: apps, name: owner, absent: true}
      - object: {kind: ServiceAccount, namespace: projectsveltos, name: team--admin, absent: true}
