# One profile for all clusters. The values list a pool for each pod CIDR of the cluster.
apiVersion: config.projectsveltos.io/v1alpha1
kind: ClusterProfile
metadata:
  name: calico
spec:
  clusterSelector: provisioner=capi
  helmCharts:
    - repositoryURL: https://docs.tigera.io/calico/charts
      repositoryName: projectcalico
      chartName: projectcalico/tigera-operator
      chartVersion: v3.32.1
      releaseName: calico
      releaseNamespace: tigera-operator
      values: |
        installation:
          calicoNetwork:
            ipPools:
            {{- range $index, $block := .Cluster.spec.clusterNetwork.pods.cidrBlocks }}
              - name: pool-{{ $index }}
                cidr: {{ $block }}
            {{- end }}
