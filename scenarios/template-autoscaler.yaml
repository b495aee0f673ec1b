# An autoscaler needs access to the management cluster. One profile creates a ServiceAccount and a
# token Secret there (Local), and copies the token into the managed cluster (Remote). The first
# attempt fails, because the token does not exist yet.
version: 1
name: template-autoscaler
description: A token made in the management cluster is handed to a managed cluster.
manifests: [manifests/capi-clusters.yaml, manifests/autoscaler.yaml]
steps:
  - settle
  - expect:
      - summary: {profile: autoscaler, status: Provisioned}
      - object: {clusters: management, kind: ServiceAccount, namespace: fleet, name: north-scaler}
      - cel:
          kind: Secret
          namespace: kube-system
          name: management-access
          rule: resource.data.bearer != "" && resource.data.authority != ""
  # Both halves go with the profile.
  - delete: {kind: ClusterProfile, name: autoscaler}
  - settle
  - expect:
      - object:
          clusters: management
          kind: ServiceAccount
          namespace: fleet
          name: north-scaler
          absent: true
      - object: {kind: Secret, namespace: kube-system, name: management-access, absent: true}
