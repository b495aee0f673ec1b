# What an EKS cluster comes with.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: aws-node, namespace: kube-system}
spec:
  selector: {matchLabels: {k8s-app: aws-node}}
  template:
    metadata: {labels: {k8s-app: aws-node}}
    spec:
      hostNetwork: true
      containers: [{name: aws-node, image: amazon-k8s-cni}]
      volumes: [{name: cni-net-dir, hostPath: {path: /etc/cni/net.d}}]
