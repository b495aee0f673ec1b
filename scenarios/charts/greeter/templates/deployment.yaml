apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: 2
  selector:
    matchLabels: {app: greeter}
  template:
    metadata:
      labels: {app: greeter}
    spec:
      containers:
        - name: greeter
          image: registry.example.com/greeter:{{ .Values.tag }}
          envFrom:
            - configMapRef:
                name: {{ .Release.Name }}
