# Helm values are always a template, and `.Cluster` is the cluster's own object.
version: 1
name: template-calico-cidrs
description: Helm values are built from each Cluster API cluster's pod CIDRs.
manifests: [manifests/capi-clusters.yaml, manifests/calico.yaml]
steps:
  - settle
  - expect:
      - release:
          clusters: north
          name: tigera-operator/calico
          values:
            installation:
              calicoNetwork:
                ipPools: [{cidr: 10.10.0.0/16}]
      - release:
          clusters: south
          name: tigera-operator/calico
          values:
            installation:
              calicoNetwork:
                ipPools: [{cidr: 10.20.0.0/16}, {cidr: 10.21.0.0/16}]
      - pods: {namespace: calico-system, workload: calico-node, ready: 3}
