apiVersion: lib.projectsveltos.io/v1beta1
kind: SveltosCluster
metadata:
  name: edge
  labels: {env: prod}
spec:
  readinessChecks:
    - name: bootstrapped
      resourceSelectors:
        - {group: "", version: v1, kind: ConfigMap, namespace: kube-system, name: bootstrap}
      condition: |
        function evaluate()
          return {pass = #resources > 0, message = "not yet"}
        end
  livenessChecks:
    - name: three-nodes
      resourceSelectors:
        - group: ""
          version: v1
          kind: Node
          evaluateCEL:
            - name: ready
              rule: resource.status.conditions.exists(c, c.type == "Ready" && c.status == "True")
      condition: |
        function evaluate()
          return {pass = #resources >= 3, message = #resources .. " nodes are Ready"}
        end
