# The namespace `registry` has a ConfigMap for each cluster. Those that it calls gold get a label.
apiVersion: lib.projectsveltos.io/v1beta1
kind: ManagementClusterClassifier
metadata:
  name: gold
spec:
  matchResources:
    - {group: "", version: v1, kind: ConfigMap, namespace: registry}
  classificationLua: |
    function evaluate(resources)
      local clusters = {}
      for _, entry in ipairs(resources) do
        if entry.data.tier == "gold" then
          table.insert(clusters, {kind = "SveltosCluster", namespace = "default", name = entry.metadata.name})
        end
      end
      return clusters
    end
  classifierLabels: [{key: tier, value: gold}]
