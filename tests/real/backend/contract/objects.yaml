name: objects
description: Objects are applied, checked, repaired, recreated, pruned and left behind.
fleet: [{name: edge, nodes: 1, labels: {env: prod}}]
sources: [{kind: GitRepository, namespace: default, name: files, path: files}]
manifests: [files/objects.yaml]
steps:
  - apply:
      clusters: edge
      manifest: |
        {apiVersion: v1, kind: ConfigMap, metadata: {name: adopted, namespace: apps}, data: {theirs: "1"}}
  - apply: {clusters: edge, file: files/by-hand.yaml}
  - settle
  - expect:
      - object: {kind: Gizmo, name: one, match: {status: {phase: Done}}}
      - summary: {profile: raw, status: Provisioned}
      - object: {kind: Widget, namespace: apps, name: one, match: {spec: {size: 1}}}
      - object: {kind: ConfigMap, namespace: apps, name: adopted, match: {data: {theirs: "1", ours: "1"}}}
      - object:
          kind: Deployment
          name: proxy
          match: {metadata: {annotations: {projectsveltos.io/owner-name: raw}}, status: {readyReplicas: 1}}
  - patch: {clusters: edge, kind: Deployment, namespace: apps, name: proxy, merge: {spec: {replicas: 2}}}
  - patch: {clusters: edge, kind: ConfigMap, namespace: apps, name: adopted, merge: {data: {ours: "2"}}}
  - delete: {clusters: edge, kind: Widget, namespace: apps, name: one}
  - expect:
      - object: {kind: ConfigMap, namespace: apps, name: adopted, match: {data: {ours: "2"}}}
      - object: {kind: Widget, namespace: apps, name: one, absent: true}
  - settle
  - expect:
      - object: {kind: ConfigMap, namespace: apps, name: adopted, match: {data: {ours: "1"}}}
      - object: {kind: Widget, namespace: apps, name: one}
      - pods: {workload: proxy, ready: 2}
  # A selector cannot be changed, so `force` makes the Deployment anew.
  - patch:
      kind: ClusterProfile
      name: raw
      merge:
        spec:
          stopMatchingBehavior: LeavePolicies
          policyRefs:
            - {kind: GitRepository, namespace: default, name: files, path: source}
            - {kind: ConfigMap, namespace: default, name: second, tier: 50, force: true}
  - settle
  - expect:
      - object: {kind: Deployment, name: proxy, match: {spec: {selector: {matchLabels: {app: second}}}}}
      - object: {kind: ConfigMap, namespace: apps, name: adopted, absent: true}
      - object: {kind: Widget, namespace: apps, name: one, absent: true}
  - patch: {kind: ClusterProfile, name: built, merge: {spec: {clusterSelector: {matchLabels: {env: other}}}}}
  - label: {set: {env: other}}
  - settle
  - expect:
      - object: {kind: ConfigMap, namespace: apps, name: built-settings}
      - object: {kind: Widget, namespace: apps, name: one, absent: true}
      - cel:
          kind: Deployment
          name: proxy
          rule: '!("projectsveltos.io/owner-name" in resource.metadata.annotations)'
