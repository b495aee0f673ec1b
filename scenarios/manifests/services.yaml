apiVersion: v1
kind: Service
metadata: {name: shop, namespace: apps, labels: {expose: "true"}}
spec:
  selector: {app: shop}
  ports: [{port: 443}]
---
apiVersion: v1
kind: Service
metadata: {name: blog, namespace: apps, labels: {expose: "true"}}
spec:
  selector: {app: blog}
  ports: [{port: 80}]
---
apiVersion: v1
kind: Service
metadata: {name: internal, namespace: apps}
spec:
  selector: {app: internal}
  ports: [{port: 8080}]
