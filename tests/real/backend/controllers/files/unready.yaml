# The annotation holds a simulated pod back, and the image a real one.
apiVersion: apps/v1
kind: Deployment
metadata: {name: slow, namespace: watched}
spec:
  selector: {matchLabels: {app: slow}}
  template:
    metadata: {labels: {app: slow}, annotations: {fleet-twin.io/ready-after: never}}
    spec: {containers: [{name: main, image: unready}]}
