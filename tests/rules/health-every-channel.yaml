description: A notification of any type is delivered once its Secret is right, and only once.
fleet: [{name: edge, labels: {env: prod}}]
steps:
- apply:
    manifest: |
      apiVersion: lib.projectsveltos.io/v1beta1
      kind: ClusterHealthCheck
      metadata: {name: all}
      spec:
        clusterSelector: {matchLabels: {env: prod}}
        livenessChecks: [{name: addons, type: Addons}]
        notifications: 
        - {name: events, type: KubernetesEvent}
        - {name: slack, type: Slack, notificationRef: {apiVersion: v1, kind: Secret, namespace: default, name: keys}}
        - {name: discord, type: Discord, notificationRef: {apiVersion: v1, kind: Secret, namespace: default, name: keys}}
        - {name: teams, type: Teams, notificationRef: {apiVersion: v1, kind: Secret, namespace: default, name: keys}}
        - {name: webex, type: Webex, notificationRef: {apiVersion: v1, kind: Secret, namespace: default, name: keys}}
        - {name: telegram, type: Telegram, notificationRef: {apiVersion: v1, kind: Secret, namespace: default, name: keys}}
        - {name: smtp, type: SMTP, notificationRef: {apiVersion: v1, kind: Secret, namespace: default, name: keys}}
- settle
- expect:
  - notification: {delivered: false, count: 6}
  - notification: {type: KubernetesEvent, delivered: true}
- apply:
    manifest: |
      apiVersion: v1
      kind: Secret
      metadata: {name: keys}
      type: Opaque
      stringData:
        SLACK_TOKEN: '1'
        SLACK_CHANNEL_ID: '1'
        DISCORD_TOKEN: '1'
        DISCORD_CHANNEL_ID: '1'
        TEAMS_WEBHOOK_URL: '1'
        WEBEX_TOKEN: '1'
        WEBEX_ROOM_ID: '1'
        TELEGRAM_TOKEN: '1'
        TELEGRAM_CHAT_ID: '1'
        SMTP_RECIPIENTS: '1'
        SMTP_SENDER: '1'
        SMTP_HOST: '1'
- settle
- expect:
  - notification: {delivered: true, count: 2}
  - notification: {type: SMTP, delivered: true}
- delete: {kind: Secret, name: keys}
- apply:
    manifest: |
      apiVersion: v1
      kind: Secret
      metadata: {name: keys}
      type: addons.projectsveltos.io/cluster-profile
      stringData:
        SLACK_TOKEN: '1'
        SLACK_CHANNEL_ID: '1'
        DISCORD_TOKEN: '1'
        DISCORD_CHANNEL_ID: '1'
        TEAMS_WEBHOOK_URL: '1'
        WEBEX_TOKEN: '1'
        WEBEX_ROOM_ID: '1'
        TELEGRAM_TOKEN: '1'
        TELEGRAM_CHAT_ID: '1'
        SMTP_RECIPIENTS: '1'
        SMTP_SENDER: '1'
        SMTP_HOST: '1'
- settle
- expect:
  - notification: {delivered: true, count: 7}
  - notification: {type: Slack, delivered: true}
  - notification: {type: Discord, delivered: true}
  - notification: {type: Teams, delivered: true}
  - notification: {type: Webex, delivered: true}
  - notification: {type: Telegram, delivered: true}
  - notification: {type: SMTP, delivered: true}
