# What a CloudEvent creates stays until one with the same source and subject says to delete it.
version: 1
name: event-cloud-events
description: CloudEvents create and delete a namespace for each user.
fleet:
  - {name: edge, labels: {env: prod}}
manifests: [manifests/workspaces.yaml]
steps:
  - settle
  - cloudEvent: {natsSubject: users, source: auth/portal, type: login, subject: user-1, data: {team: red}}
  - cloudEvent: {natsSubject: users, source: auth/portal, type: login, subject: user-2, data: {team: blue}}
  - settle
  - expect:
      - object: {kind: Namespace, name: user-1, match: {metadata: {labels: {team: red}}}}
      - object: {kind: Namespace, name: user-2, match: {metadata: {labels: {team: blue}}}}
  - cloudEvent: {natsSubject: users, source: auth/portal, type: logout, subject: user-1}
  - settle
  - expect:
      - object: {kind: Namespace, name: user-1, absent: true}
      - object: {kind: Namespace, name: user-2}
