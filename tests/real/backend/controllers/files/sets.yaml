apiVersion: lib.projectsveltos.io/v1beta1
kind: SveltosCluster
metadata: {name: standby, labels: {pool: shop}}
spec:
  tokenRequestRenewalOption: {renewTokenRequestInterval: 30s}
  readinessChecks:
    - name: bootstrapped
      resourceSelectors: [{group: "", version: v1, kind: ConfigMap, namespace: probed, name: bootstrap}]
      condition: "function evaluate() return {pass = #resources > 0} end"
---
apiVersion: lib.projectsveltos.io/v1beta1
kind: ClusterSet
metadata: {name: active}
spec: {clusterSelector: {matchLabels: {pool: shop}}, maxReplicas: 1}
---
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata: {name: of-cluster-set}
spec: {setRefs: [active], policyRefs: [{kind: ConfigMap, namespace: default, name: of-cluster-set}]}
---
apiVersion: lib.projectsveltos.io/v1beta1
kind: Set
metadata: {name: active}
spec: {clusterSelector: {matchLabels: {pool: shop}}, maxReplicas: 1}
---
apiVersion: config.projectsveltos.io/v1beta1
kind: Profile
metadata: {name: of-set}
spec: {setRefs: [active], policyRefs: [{kind: ConfigMap, name: of-set}]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: of-cluster-set}
data: {content: "{apiVersion: v1, kind: ConfigMap, metadata: {name: of-cluster-set, namespace: default}}"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: of-set}
data: {content: "{apiVersion: v1, kind: ConfigMap, metadata: {name: of-set, namespace: default}}"}
