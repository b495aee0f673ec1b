apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterPromotion
metadata: {name: staged}
spec:
  profileSpec: {policyRefs: [{kind: ConfigMap, namespace: default, name: promoted}]}
  stages:
    - {name: dev, clusterSelector: {matchLabels: {env: dev}}, trigger: {manual: {approved: false}}}
    - {name: prod, clusterSelector: {matchLabels: {env: prod}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: promoted}
data: {content: "{apiVersion: v1, kind: ConfigMap, metadata: {name: promoted, namespace: default}}"}
