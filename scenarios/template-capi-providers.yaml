# For a Cluster API cluster, `.InfrastructureProvider` and `.KubeadmControlPlane` are the objects
# that its infrastructureRef and controlPlaneRef name.
version: 1
name: template-capi-providers
description: A template reads a cluster's infrastructure and control plane objects.
manifests: [manifests/capi-clusters.yaml, manifests/cluster-facts.yaml]
steps:
  - settle
  - expect:
      - object:
          clusters: north
          kind: ConfigMap
          namespace: apps
          name: facts
          match: {data: {cluster: NORTH, region: eu-north-1, kubernetes: 1.35.4}}
      - object:
          clusters: south
          kind: ConfigMap
          namespace: apps
          name: facts
          match: {data: {cluster: SOUTH, region: eu-south-2, kubernetes: 1.36.5}}
