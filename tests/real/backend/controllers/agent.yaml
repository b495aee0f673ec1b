# Events, CloudEvents, classifiers, health checks and reloaders, all at once.
fleet: [{name: edge, nodes: 1, labels: {env: prod}}]
charts: [{name: demo/backup, workloads: [{kind: Deployment}]}]
manifests:
  - ../../../../scenarios/manifests/service-policies.yaml
  - ../../../../scenarios/manifests/workspaces.yaml
  - ../../../../scenarios/manifests/classifiers.yaml
  - ../../../../scenarios/manifests/reloader.yaml
  - files/health.yaml
steps:
  - apply: {clusters: edge, file: ../../../../scenarios/manifests/services.yaml}
  - apply: {clusters: edge, file: ../../../../scenarios/manifests/database.yaml}
  - eventually:
      within: 2m
      checks:
        - object: {kind: NetworkPolicy, name: open-shop, match: {spec: {podSelector: {matchLabels: {app: shop}}}}}
        - object: {kind: NetworkPolicy, name: open-blog}
        - labels: {match: {database: postgresql, kubernetes: recent}}
        - release: {name: data/backup, status: deployed}
        - notification: {passing: true}
        - object: {kind: Reloader, name: proxy--resources}
  - delete: {clusters: edge, kind: Service, namespace: apps, name: shop}
  - delete: {clusters: edge, kind: StatefulSet, namespace: data, name: db}
  - cloudEvent: {natsSubject: users, source: auth/portal, type: login, subject: user-1, data: {team: red}}
  - patch: {clusters: edge, kind: ConfigMap, namespace: apps, name: settings, merge: {data: {level: debug}}}
  - apply: {clusters: edge, file: files/unready.yaml}
  - eventually:
      within: 2m
      checks:
        - object: {kind: NetworkPolicy, name: open-shop, absent: true}
        - object: {kind: NetworkPolicy, name: open-blog}
        - labels: {match: {database: null}}
        - release: {name: data/backup, absent: true}
        - object: {kind: Namespace, name: user-1, match: {metadata: {labels: {team: red}}}}
        - cel: {kind: Deployment, name: proxy, rule: 'resource.spec.template.spec.containers[0].env[0].name == "PROJECTSVELTOS"'}
        - notification: {passing: false, message: "Deployment: watched/slow status is Degraded"}
  - cloudEvent: {natsSubject: users, source: auth/portal, type: logout, subject: user-1}
  - delete: {clusters: edge, kind: Deployment, namespace: watched, name: slow}
  - delete: {kind: EventTrigger, name: open-ports}
  - delete: {kind: Classifier, name: recent-kubernetes}
  - delete: {kind: ClusterProfile, name: proxy}
  - eventually:
      within: 2m
      checks:
        - object: {kind: Namespace, name: user-1, absent: true}
        - notification: {passing: true}
        - object: {kind: NetworkPolicy, name: open-blog, absent: true}
        - object: {clusters: management, kind: EventReport, name: sveltos--exposed-services--edge, absent: true}
        - labels: {match: {kubernetes: null}}
        - summary: {profile: backups, absent: true}
        - object: {kind: Reloader, name: proxy--resources, absent: true}
        - object: {kind: Deployment, namespace: apps, name: proxy, absent: true}
        - object: {kind: ConfigMap, namespace: apps, name: settings, absent: true}
  - delete: {kind: ClusterHealthCheck, name: watched}
  - eventually:
      within: 1m
      checks: [object: {clusters: management, kind: HealthCheckReport, name: sveltos--available--edge, absent: true}]
  # A watch can see the last deletion before its job has told of it.
  - wait: 2s
