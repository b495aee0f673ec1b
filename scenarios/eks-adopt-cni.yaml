# The cluster got Calico from its cniprovider. The add-on has the same chart version and values, so no pod
# restarts. From then on Calico belongs to the blueprint, and goes when the cluster leaves that.
version: 1
name: eks-adopt-cni
description: A blueprint adopts a Calico that was installed outside it, with no reinstall.
manifests: [manifests/eks/cluster-with-calico.yaml]
steps:
  - settle
  - expect:
      - pods: {workload: calico-node, ready: 2}
  - apply: manifests/eks/calico.yaml
  - patch: {kind: Cluster, name: depot, merge: {spec: {blueprint: calico, blueprintversion: v2}}}
  - settle
  - expect:
      - release: {name: tigera-operator/calico, version: 3.29.1, status: deployed, owner: retail/calico}
      - cel: {kind: DaemonSet, name: calico-node, rule: resource.metadata.generation == 1 && resource.status.numberReady == 2}
  - patch: {kind: Cluster, name: depot, merge: {spec: {blueprint: minimal, blueprintversion: null}}}
  - settle
  - expect:
      - release: {name: tigera-operator/calico, absent: true}
      - nodes: {ready: false}
