apiVersion: v1
kind: ConfigMap
metadata: {name: proxy-legacy, namespace: apps}
data: {mode: compatible}
