apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: data, labels: {app: postgresql}}
spec:
  serviceName: db
  selector:
    matchLabels: {app: postgresql}
  template:
    metadata:
      labels: {app: postgresql}
    spec:
      containers: [{name: db, image: "registry.example.com/postgresql:17"}]
