# Two Cluster API clusters, each with its infrastructure and control plane. A cluster without a
# status counts as ready.
apiVersion: cluster.x-k8s.io/v1beta1
kind: Cluster
metadata:
  name: north
  namespace: fleet
  labels: {provisioner: capi}
spec:
  clusterNetwork:
    pods: {cidrBlocks: [10.10.0.0/16]}
  infrastructureRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: AWSCluster, name: north}
  controlPlaneRef: {apiVersion: controlplane.cluster.x-k8s.io/v1beta1, kind: KubeadmControlPlane, name: north}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSCluster
metadata: {name: north, namespace: fleet}
spec: {region: eu-north-1}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta1
kind: KubeadmControlPlane
metadata: {name: north, namespace: fleet}
spec: {version: v1.35.4}
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: Cluster
metadata:
  name: south
  namespace: fleet
  labels: {provisioner: capi}
spec:
  clusterNetwork:
    pods: {cidrBlocks: [10.20.0.0/16, 10.21.0.0/16]}
  infrastructureRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: AWSCluster, name: south}
  controlPlaneRef: {apiVersion: controlplane.cluster.x-k8s.io/v1beta1, kind: KubeadmControlPlane, name: south}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSCluster
metadata: {name: south, namespace: fleet}
spec: {region: eu-south-2}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta1
kind: KubeadmControlPlane
metadata: {name: south, namespace: fleet}
spec: {version: v1.36.5}
