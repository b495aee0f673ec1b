installation:
  kubernetesProvider: EKS
  cni: {type: Calico}
  calicoNetwork: {bgp: Disabled}
