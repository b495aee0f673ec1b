#!/usr/bin/env bash
# Runs the CNI transition on a real kind cluster, with real pods and the probe. Then, as a control, it takes the CNI
# away, which the nodes and the probe must notice.
#
# usage: scripts/kind-transition.sh [OPTION...]
#
# The options go to `fleet-twin run`, such as --node-image or --load-image. It needs kind, helm, jq, and Docker or
# podman. FLEET_TWIN is the program to run; by default, the one on PATH.
set -euo pipefail

twin=${FLEET_TWIN:-fleet-twin}
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

operations() { jq -c 'select(.type == "helm") | [.cluster, .release, .action, .version, .ok]' "$1"; }
fail() { echo "$0: $1" >&2; exit 1; }

"$twin" run cilium-transition --trace "$work/simulated.jsonl" >/dev/null
"$twin" run cilium-transition --trace "$work/real.jsonl" --backend kind --stand-in --probe "$@" | tee "$work/report"
diff <(operations "$work/simulated.jsonl") <(operations "$work/real.jsonl") ||
  fail "the Helm operations differ from the simulation's"
grep -q 'the probe failed for 0s' "$work/report" || fail "the probe saw downtime"

cp "$root/scenarios/manifests/cilium-transition.yaml" "$work/profiles.yaml"
cat >"$work/control.yaml" <<'YAML'
name: control
description: Without its CNI the cluster loses its network, and with it gets it back.
fleet: [{name: edge, labels: {env: staging, cni: cilium1197}, cni: none, nodes: 2}]
manifests: [profiles.yaml]
steps:
  - expect: [{nodes: {ready: false}}]
  - settle
  - expect: [{nodes: {ready: true}}]
  - label: {remove: [cni]}
  - settle
  - expect: [{nodes: {ready: false}}]
  - label: {set: {cni: cilium1197}}
  - settle
  - expect: [{nodes: {ready: true}}]
YAML
"$twin" run "$work/control.yaml" --backend kind --stand-in --probe "$@" | tee "$work/report"
grep -q 'the probe failed for [1-9]' "$work/report" || fail "the probe missed the outage"
