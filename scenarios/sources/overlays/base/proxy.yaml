apiVersion: apps/v1
kind: Deployment
metadata: {name: proxy, namespace: apps}
spec:
  replicas: 1
  selector:
    matchLabels: {app: proxy}
  template:
    metadata:
      labels: {app: proxy}
    spec:
      containers:
        - {name: proxy, image: "registry.example.com/proxy:1.0"}
