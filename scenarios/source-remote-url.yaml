# The twin fetches nothing. Without the `sources` entry the content is unknown, and the run ends
# with no verdict.
version: 1
name: source-remote-url
description: A local file stands in for a manifest that Sveltos would download.
fleet:
  - {name: edge, labels: {env: prod}}
sources:
  - {url: "https://downloads.example.com/proxy.yaml", path: sources/platform-2/apps/proxy.yaml}
manifests: [manifests/remote-url.yaml]
steps:
  - settle
  - expect:
      - summary: {profile: proxy, status: Provisioned}
      - pods: {workload: proxy, ready: 2}
